import pytest
from support.api import api_around


@pytest.fixture
def each_api(each_line):
    with api_around(each_line) as api:
        yield api

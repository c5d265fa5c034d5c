import pytest
from support.api import api_around


def _with_a_rule(line):
    line.rule = {"workflow": "shop", "evaluator": "helpfulness"}
    line.project.config["rules"] = {"helpful": line.rule}
    line.apply()
    return line


@pytest.fixture
def live(line):
    return _with_a_rule(line)


@pytest.fixture
def each_live(each_line):
    return _with_a_rule(each_line)


@pytest.fixture
def api(live):
    with api_around(live) as api:
        yield api

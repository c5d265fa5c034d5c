import os

import pytest

_REQUIRE_ALL = bool(os.environ.get("QUALGATE_TEST_REQUIRE_ALL"))


def missing(program):
    (pytest.fail if _REQUIRE_ALL else pytest.skip)(f"{program} is not installed")

import pytest
from qualgate.decisions.advice import doubt_about
from qualgate.models.policies import Criterion


@pytest.mark.parametrize(
    ("criterion", "direction", "from_0_to_1", "doubt"),
    [
        ({}, "higher", True, None),
        ({"threshold": 1}, "higher", True, None),
        ({"mode": "delta", "threshold": 0}, "higher", True, None),
        ({"op": "lte", "threshold": 80}, "lower", False, None),
        ({"threshold": 80}, "higher", True, "can never pass"),
        ({"mode": "delta", "threshold": -5}, "higher", True, "can never fail"),
        ({"mode": "ratio", "threshold": -5}, "higher", True, "can never fail"),
        ({"mode": "delta", "threshold": 0.05}, "higher", True, "fails an unchanged workflow"),
        ({"threshold": 0.1}, "lower", False, "passes the worse side"),
    ],
)
def test_doubtful_criteria(criterion, direction, from_0_to_1, doubt):
    found = doubt_about(Criterion(metric="m", **criterion), direction, from_0_to_1)
    assert (found and found.partition(":")[0]) == doubt

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.checks import absolute_check, gate_check, gate_for, holds, relative_check
from qualgate.decisions.tally import Tally, tally
from qualgate.models.policies import Criterion
from qualgate.models.suites import Suite


@pytest.mark.parametrize(
    ("mode", "op", "threshold", "now", "then", "result", "value"),
    [
        ("delta", "gte", -0.05, 0.75, 0.80, "pass", -0.05),
        ("delta", "gt", -0.05, 0.75, 0.80, "fail", -0.05),
        ("delta", "gte", -0.05, 0.7499, 0.80, "fail", -0.0501),
        ("delta", "lte", 0.1, 0.4, 0.3, "pass", 0.1),
        ("delta", "lt", 0.1, 0.4, 0.3, "fail", 0.1),
        ("delta", "gte", 0, 0, 0, "pass", 0),
        ("ratio", "gte", -0.05, 0.76, 0.80, "pass", -0.05),
        ("ratio", "gte", -0.05, 0.75, 0.80, "fail", -0.0625),
        ("ratio", "gte", 0.5, -1, -2, "pass", 0.5),
        ("ratio", "gte", 0, 1, 0, "undecided", None),
    ],
)
def test_relative_criteria(mode, op, threshold, now, then, result, value):
    check = relative_check(Criterion(metric="m", mode=mode, op=op, threshold=threshold), [(now, then)])
    assert (check.result, check.observed, check.baseline) == (result, now, then)
    assert check.value == pytest.approx(value)


@pytest.mark.parametrize(
    ("op", "scores", "result"),
    [
        ("gte", [0.7, 0.9], "pass"),
        ("gt", [0.7, 0.9], "fail"),
        ("lte", [0.7, 0.9], "pass"),
        ("lt", [0.7, 0.9], "fail"),
        ("gte", [0.7999], "fail"),
        ("lt", [0.7999], "pass"),
        ("gte", [], "undecided"),
        ("lte", [], "undecided"),
    ],
)
def test_absolute_criteria_against_the_default_threshold(op, scores, result):
    assert absolute_check(Criterion(metric="m", op=op), dict(enumerate(scores))).result == result


@given(st.integers(0, 10_000), st.integers(0, 10_000), st.integers(-2, 2), st.sampled_from(["gte", "gt", "lte", "lt"]))
def test_float_error_never_decides(now, then, step, op):
    exact, threshold = Fraction(now - then, 10_000), Fraction(now - then + step, 10_000)
    truth = {"gte": exact >= threshold, "gt": exact > threshold, "lte": exact <= threshold, "lt": exact < threshold}
    assert holds(now / 10_000 - then / 10_000, op, float(threshold)) == truth[op]


def gate_of(**metric):
    return gate_for(Suite(golden="g.csv", metrics={"m": {"type": "x", **metric}}), "m")


@pytest.mark.parametrize(("area", "rate"), [("general", 10), ("module", 10), ("policy_ux", 5), ("safety", 2)])
def test_an_area_allows_exactly_its_rate(area, rate):
    gate = gate_of(area=area)
    results = [
        gate_check("m", gate, "higher", {n: int(n >= bad) for n in range(100)}).result for bad in (rate, rate + 1)
    ]
    assert results == ["pass", "fail"]


@pytest.mark.parametrize(
    ("direction", "score", "result"),
    [("higher", 0.5, "pass"), ("higher", 0.49, "fail"), ("lower", 0.5, "pass"), ("lower", 0.51, "fail")],
)
def test_direction_decides_which_side_of_the_pass_score_fails(direction, score, result):
    gate = gate_of(failure_rate=0)
    assert gate_check("m", gate, direction, {"a": score}).result == result


def test_a_metric_with_no_gate_value_has_no_gate():
    assert gate_of() is None


def test_repeats_are_averaged_and_one_failed_repeat_fails_the_item():
    rows = [
        *[("a", "scored", 1), ("a", "scored", 0)],
        *[("b", "scored", 1), ("b", "metric_error", None)],
        *[("c", "workflow_error", None), ("c", "metric_error", None)],
        ("d", "scored", 1),
    ]
    assert tally(rows, items=4, repeats=2) == Tally(
        4, {"a": 0.5}, workflow_errors=1, metric_errors=1, spreads={"a": (0, 1)}
    )

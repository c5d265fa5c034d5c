import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.exit_codes import exit_code
from qualgate.decisions.tally import Tally
from qualgate.decisions.verdict import Before, Measured, decide, examine, fully_scored
from qualgate.models.plan import Gate
from qualgate.models.policies import Criterion
from qualgate.models.results import Reason, ReasonCode, Verdict

FLOOR = Criterion(metric="m", threshold=0.8)
DELTA = Criterion(metric="m", mode="delta", threshold=-0.05)
RATIO = Criterion(metric="m", mode="ratio", threshold=-0.05)
SAFETY = Gate(area="safety", pass_score=0.5, failure_rate=2)


def scores(count, value=1.0, start=0):
    return {f"i{n}": value for n in range(start, start + count)}


def metric(*criteria, items=100, scored=100, value=1.0, workflow=0, errors=0, **more):
    return Measured("m", "v1", Tally(items, scores(scored, value), workflow, errors), criteria, **more)


def before(value=1.0, count=100, start=0, version="v1", **more):
    return Before(6, version, count, scores(count, value, start), **more)


TABLE = {
    "meets its floor": ([metric(FLOOR)], "pass", []),
    "misses its floor": ([metric(FLOOR, value=0.79)], "degraded", []),
    "one failed check is enough": ([metric(FLOOR), metric(FLOOR, value=0)], "degraded", []),
    "no check": ([metric()], "no_criteria", []),
    "only a check that has no baseline": ([metric(DELTA)], "no_criteria", []),
    "a floor beside a check that has no baseline": ([metric(FLOOR, DELTA)], "pass", []),
    "no metric at all": ([], "invalid", ["no_items"]),
    "an empty golden set": ([metric(FLOOR, items=0, scored=0)], "invalid", ["no_items"]),
    "no results": (
        [metric(FLOOR, scored=0)],
        "invalid",
        ["no_items", "scoring_incomplete", "low_coverage", "no_score"],
    ),
    "one item not attempted": ([metric(FLOOR, scored=99)], "invalid", ["scoring_incomplete"]),
    "exactly 90% scored": ([metric(FLOOR, scored=90, errors=10)], "pass", []),
    "89% scored": ([metric(FLOOR, scored=89, workflow=6, errors=5)], "invalid", ["low_coverage"]),
    "invalid comes before degraded": (
        [metric(FLOOR, value=0), metric(FLOOR, scored=50, errors=50)],
        "invalid",
        ["low_coverage"],
    ),
    "only errors": ([metric(FLOOR, scored=0, errors=100)], "invalid", ["low_coverage", "no_score"]),
    "a broken metric with no check": ([metric(FLOOR), metric(scored=0, errors=100)], "pass", []),
    "a broken metric when none has a check": ([metric(), metric(scored=1, errors=99)], "invalid", ["low_coverage"]),
    "workflow errors at the gate's rate": ([metric(scored=98, workflow=2, gate=SAFETY)], "pass", []),
    "workflow errors over it": ([metric(scored=97, workflow=3, gate=SAFETY)], "invalid", ["low_coverage"]),
    "metric errors over it": ([metric(scored=97, errors=3, gate=SAFETY)], "pass", []),
    "an unmet gate": ([metric(value=0.4, gate=SAFETY)], "degraded", []),
    "level with the baseline": ([metric(DELTA, before=before())], "pass", []),
    "below the baseline": ([metric(DELTA, value=0.9, before=before())], "degraded", []),
    "another version": ([metric(DELTA, RATIO, before=before(version="v0"))], "invalid", ["baseline_version_mismatch"]),
    "a metric that the baseline lacks": (
        [metric(DELTA, before=Before(6, None))],
        "invalid",
        ["baseline_version_mismatch"],
    ),
    "another version, absolute only": ([metric(FLOOR, before=before(version="v0"))], "pass", []),
    "half the items shared": ([metric(DELTA, before=before(start=50))], "pass", []),
    "under half shared": ([metric(DELTA, before=before(start=51))], "invalid", ["baseline_version_mismatch"]),
    "most items dropped": ([metric(DELTA, before=before(count=201))], "invalid", ["baseline_version_mismatch"]),
    "a ratio against 0": ([metric(RATIO, before=before(0))], "invalid", ["baseline_zero"]),
    "a delta against 0": ([metric(DELTA, before=before(0))], "pass", []),
    "the baseline's scores are gone": ([metric(DELTA, before=before(lost=True))], "invalid", ["data_lost"]),
    "thin scores are not the baseline's fault": (
        [metric(DELTA, scored=9, errors=91, before=before())],
        "invalid",
        ["low_coverage"],
    ),
}


@pytest.mark.parametrize(("metrics", "verdict", "reasons"), TABLE.values(), ids=TABLE)
def test_verdict(metrics, verdict, reasons):
    outcome = decide([examine(each) for each in metrics])
    assert (outcome.verdict, [reason.code for reason in outcome.reasons]) == (verdict, reasons)


@pytest.mark.parametrize("code", ReasonCode)
def test_any_event_makes_a_perfect_run_invalid_and_no_baseline(code):
    findings, events = [examine(metric(FLOOR))], [Reason(code, "It happened.")]
    assert decide(findings, events).verdict == "invalid"
    assert not fully_scored(findings, events)


def test_a_run_that_only_differs_from_its_baseline_is_fully_scored():
    finding = examine(metric(DELTA, before=before(version="v0"), run=9))
    assert fully_scored([finding], [])
    assert "runs rescore 6" in finding.baseline_reasons[0].message
    assert "baseline accept 9" in finding.baseline_reasons[0].message


def test_dropping_hard_items_gains_nothing():
    then = Before(6, "v1", 100, scores(70, 1) | scores(30, 0, start=70))
    [check] = examine(metric(DELTA, items=70, scored=70, value=0.9, before=then)).checks
    assert (check.result, check.baseline, check.items) == ("fail", 1, 70)


def test_a_check_on_thin_evidence_is_undecided():
    [check] = examine(metric(FLOOR, scored=50, errors=50)).checks
    assert (check.result, check.observed) == ("undecided", 1)


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 30), st.integers(0, 2), st.sampled_from([0, 0.8, 1]))
def test_nothing_passes_unmeasured(scored, workflow, errors, unattempted, value):
    items = scored + workflow + errors + unattempted
    outcome = decide(
        [examine(metric(FLOOR, items=items, scored=scored, value=value, workflow=workflow, errors=errors))]
    )
    measured = scored > 0 and not unattempted and 10 * scored >= 9 * items
    assert outcome.verdict == ("invalid" if not measured else "pass" if value else "degraded")


@pytest.mark.parametrize(
    ("verdict", "wants_baseline", "plain", "allowed"),
    [
        ("pass", [False], 0, 0),
        ("pass", [False, True], 4, 0),
        ("no_criteria", [True], 4, 0),
        ("no_criteria", [], 4, 4),
        ("degraded", [False, True], 1, 1),
        ("invalid", [True], 3, 3),
        ("pending", [], 3, 3),
    ],
)
def test_exit_codes(verdict, wants_baseline, plain, allowed):
    assert [exit_code(Verdict(verdict), wants_baseline, flag) for flag in (False, True)] == [plain, allowed]

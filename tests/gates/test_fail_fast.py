from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qualgate.decisions.fail_fast import Prospects, examine_stopped
from qualgate.decisions.tally import Tally
from qualgate.decisions.verdict import Before, Measured, decide, examine
from qualgate.models.plan import Gate
from qualgate.models.policies import Criterion

SCORE = st.sampled_from([0, 0, 0.25, 0.5, 0.7, 1, 1, 1, None])
OPS = st.sampled_from(["gte", "gt", "lte", "lt"])


def tallied(scores, items):
    scored = {str(index): score for index, score in enumerate(scores) if score is not None}
    return Tally(items, scored, metric_errors=len(scores) - len(scored))


@settings(max_examples=600)
@given(
    st.lists(st.tuples(SCORE, SCORE), min_size=1, max_size=14),
    st.tuples(OPS, OPS, OPS),
    st.tuples(st.integers(0, 10), st.integers(-5, 5), st.integers(-5, 5)),
    st.sampled_from([0, 10, 25, 50]),
    st.sampled_from(["higher", "lower"]),
)
def test_it_never_disagrees_with_the_full_run(items, ops, tenths, rate, direction):
    (now, then), modes = zip(*items, strict=True), ("absolute", "delta", "ratio")
    criteria = [
        Criterion(metric="m", mode=m, op=op, threshold=t / 10) for m, op, t in zip(modes, ops, tenths, strict=True)
    ]
    before, gate = (
        Before(1, "v", len(then), tallied(then, 0).scores),
        Gate(area=None, pass_score=0.5, failure_rate=rate),
    )
    start = Measured("m", "v", Tally(len(now)), criteria, gate, direction, before, from_0_to_1=True)
    full = decide([examine(replace(start, tally=tallied(now, len(now))), min_coverage=0)])
    prospects, results = Prospects(start), {check.mode: check.result for check in full.checks}
    for done, score in enumerate(now, 1):
        prospects.add(str(done - 1), score)
        if lost := prospects.lost():
            # Errors still to come can leave the full run invalid, but nothing can make it pass.
            assert {results[mode] for mode in lost} <= ({"fail", "undecided"} if full.reasons else {"fail"})
            stopped = decide([examine_stopped(replace(start, tally=tallied(now[:done], len(now))))])
            assert (stopped.verdict, {c.mode for c in stopped.checks if c.result == "fail"}) == ("degraded", lost)


def test_half_wrong_in_safety_stops_within_a_fifth_of_the_calls(project, services):
    project.golden(range(1000))
    project.metrics["correct"]["area"], project.policy["baseline"], services.wrong = "safety", "last_run", range(50)
    result = project.run("--fail-fast")
    run = result.json
    assert (result.code, run["state"], run["reasons"], run["stopped_early"]) == (1, "Completed", [], True)
    assert [(check["kind"], check["result"]) for check in run["checks"]] == [
        ("criterion", "undecided"),
        ("gate", "fail"),
    ]
    assert max(services.count("app"), services.count("judge")) < 200
    assert (run["alert"]["id"], "stopped early" in project.command("baseline", "accept", 1).err) == (1, True)
    project.golden(range(100))
    assert project.run().json["baseline"] is None


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_run_that_can_still_pass_is_scored_whole(local, repeats):
    local.suite["repeats"], local.metrics["correct"]["area"] = repeats, "general"
    run = local.run("--fail-fast").json
    assert (run["verdict"], run["stopped_early"], run["metrics"]["correct"]["scored"]) == ("pass", False, 100)


def test_a_relative_criterion_stops_it_too(local, services):
    local.golden(range(400))
    local.policy["criteria"] = [{"metric": "exact", "mode": "delta", "threshold": -0.02}]
    services.wrong = ()
    local.run()
    services.wrong = range(50)
    run = local.run("--fail-fast").json
    assert (run["verdict"], run["stopped_early"], run["checks"][0]["baseline"]) == ("degraded", True, 1)

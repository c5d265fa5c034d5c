"""An alert resolves when quality is back, and not when the bar came down to it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.checks import holds
from qualgate.decisions.loosening import easier
from qualgate.models.alerts import Bar
from qualgate.services.baselines import accept_baseline
from support.fakes import error

DELTA = {"metric": "exact", "mode": "delta", "threshold": -0.1}


def test_a_lowered_threshold_keeps_the_alert_open_and_says_why_once(each_line):
    line = each_line
    line.run(6)
    line.criterion["threshold"] = 0.6
    assert [line.run()["verdict"] for _ in range(2)] == ["pass", "pass"]
    assert (line.alerts, line.told) == (["open"], ["opened", "held"])
    assert "had its threshold eased from 0.8 to 0.6" in line.services.hooked[1]["message"]
    assert line.services.hooked[1]["status"] == "firing"
    line.criterion["threshold"] = 0.8
    line.run(0)
    assert line.alerts == ["resolved"]


def gated(line):
    line.policy["criteria"] = []
    line.project.metrics["exact"] |= {"area": "general"}


def strict(line):
    line.criterion["op"] = "gt"


def metric(**change):
    return lambda line: line.project.metrics["exact"].update(change)


def criterion(**change):
    return lambda line: line.criterion.update(change)


# How the policy starts, what is changed after the degraded run, and what the alert then says.
LOWERINGS = [
    (None, lambda line: line.policy.update(criteria=[]), "is gone"),
    (None, criterion(mode="delta", threshold=-0.1), "is gone"),
    (None, criterion(op="lte", threshold=1), "has another direction"),
    (strict, criterion(op="gte"), "went from gt to gte"),
    (None, lambda line: line.policy.update(min_coverage=50), "coverage floor lowered from 90% to 50%"),
    (None, lambda line: line.project.workflow.update(answer="$.contexts[0]"), "another part of the reply"),
    (None, metric(ignore_case=True), "another metric version"),
    (None, lambda line: line.project.workflow.update(url=f"{line.services.url}/app/staging"), "another URL"),
    (None, lambda line: line.project.golden(range(6, 20)), "6 items of run 1 lost or edited"),
    (gated, metric(failure_rate=50), "failure rate eased from 10 to 50"),
    (gated, metric(pass_score=0.1), "pass score eased from 0.5 to 0.1"),
    (gated, metric(area=None), "the gate of exact is gone"),
]


@pytest.mark.parametrize(("start", "change", "cause"), LOWERINGS)
def test_a_lowered_bar_holds_the_alert_whatever_the_scores(line, start, change, cause):
    if start:
        start(line)
    assert line.run(6)["verdict"] == "degraded"
    change(line)
    result = line.run(0)
    assert result["verdict"] in ("pass", "no_criteria")
    assert (line.alerts, cause in result["alert"]["outcome"]) == (["open"], True), result["alert"]


@pytest.mark.parametrize("start", [lambda _: None, gated])
def test_easy_new_items_do_not_clear_an_alert(each_line, start):
    line = each_line
    start(line)
    line.run(6)
    line.project.golden(range(100))
    assert (line.run()["verdict"], line.alerts) == ("pass", ["open"])
    assert "still fails on the items of run 1" in line.alert()["held"][0]
    line.run(0)
    assert line.alerts == ["resolved"]


def test_a_sinking_baseline_does_not_clear_an_alert(each_line):
    line = each_line
    line.policy |= {"criteria": [DELTA], "baseline": "last_run"}
    assert [line.run(wrong)["verdict"] for wrong in (0, 6, 6, 7)] == ["no_criteria", "degraded", "pass", "pass"]
    assert (line.alerts, line.told) == (["open"], ["opened", "held"])
    assert "against baseline run 1" in line.alert()["held"][0]
    line.run(2)
    assert line.alerts == ["resolved"]


def test_adding_a_confidence_does_not_clear_an_alert(line):
    line.policy["criteria"] = [dict(DELTA)]
    line.run(0), line.run(3)
    line.policy["criteria"][0]["confidence"] = 0.95
    assert "needs a confidence of 0.95" in line.run()["alert"]["outcome"]


def test_accepting_the_bad_run_does_not_clear_its_alert(line):
    line.policy["criteria"] = [DELTA]
    line.run(0), line.run(6)
    accept_baseline(line.site, 2)
    assert (line.run()["verdict"], line.alerts) == ("pass", ["open"])


def test_a_check_that_has_become_undecided_holds_the_alert(line):
    line.policy["criteria"].append(DELTA)
    line.run(0), line.run(3)
    line.policy["baseline"] = "pinned"
    assert "the delta criterion of exact is undecided" in line.run(0)["alert"]["outcome"]


def test_a_check_that_never_had_a_baseline_does_not(line):
    line.policy["criteria"].append(DELTA)
    line.run(6), line.run(0)
    assert line.alerts == ["resolved"]


def test_a_check_that_passed_at_first_is_remembered_too(line):
    line.project.metrics["has"] = {"type": "regex", "pattern": "It is"}
    line.policy["criteria"].append(other := {"metric": "has"})
    line.run(6)
    other["threshold"] = 0.1
    assert "criterion of has had its threshold eased" in line.run(0)["alert"]["outcome"]


def test_a_check_that_fails_later_is_remembered(line):
    line.run(6)
    line.criterion["threshold"] = 0.95
    line.run(2)
    line.criterion["threshold"] = 0.8
    assert "eased from 0.95 to 0.8" in line.run(2)["alert"]["outcome"]


def test_new_and_stricter_checks_and_new_items_do_not_stand_in_the_way(line):
    line.run(6)
    line.criterion |= {"threshold": 0.9, "op": "gt"}
    line.project.metrics["has"] = {"type": "regex", "pattern": "It is", "area": "safety"}
    line.policy["min_coverage"] = 100
    line.project.golden(reversed(range(30)))
    line.run(0)
    assert line.alerts == ["resolved"]


def failing_on(line, numbers):
    answer = line.services.answer
    line.services.handlers["app"] = lambda call: error(400) if call.number in numbers else answer(call)


def test_wrong_answers_that_become_errors_do_not_clear_an_alert(line):
    line.criterion["threshold"] = 0.95
    line.run(2)
    failing_on(line, (0, 1))
    assert (line.run()["verdict"], line.alerts) == ("pass", ["open"])
    failing_on(line, (18, 19))
    line.run(0)
    assert line.alerts == ["resolved"]


def test_a_check_that_fails_in_an_invalid_run_is_remembered(line):
    line.project.metrics["docs"] = {"type": "hit_rate"}
    line.policy["criteria"].append({"metric": "docs"})
    assert [line.run(6)["verdict"] for _ in range(2)] == ["invalid", "invalid"]
    line.policy["criteria"].pop()
    line.criterion["threshold"] = 0.1
    assert line.run()["alert"]["outcome"].endswith("exact had its threshold eased from 0.8 to 0.1")
    line.criterion["threshold"] = 0.8
    line.run(), line.run(0)
    assert line.told == ["opened", "held", "degraded", "resolved"]


def test_a_lower_floor_does_not_clear_an_alert_about_coverage(line):
    failing_on(line, range(10))
    line.run()
    line.policy["min_coverage"] = 0
    assert "coverage floor lowered from 90% to 0%" in line.run()["alert"]["outcome"]
    failing_on(line, ())
    line.run()
    assert line.alerts == ["resolved"]


def test_a_contexts_path_for_a_new_check_does_not_stand_in_the_way(line):
    contexts = line.project.workflow.pop("contexts")
    line.run(6)
    line.project.workflow["contexts"] = contexts
    line.run(0)
    assert line.alerts == ["resolved"]


def test_an_id_that_the_request_sends_is_part_of_the_item(line):
    line.project.workflow["request"]["customer"] = "{{id}}"
    for customer, wrong in (("a", 1), ("b", 0)):
        line.project.write("golden.csv", f"id,question,answer\n{customer},What is item 0?,It is 0.\n")
        outcome = line.run(wrong)["alert"]["outcome"]
    assert "1 item of run 1 lost or edited" in outcome


def bar(op, threshold, **more):
    return Bar(metric="m", mode="absolute", op=op, threshold=threshold, min_coverage=90, **more)


@given(*[st.sampled_from(["gte", "gt", "lte", "lt"]), st.integers(-5, 5)] * 2)
def test_a_bar_is_easier_exactly_when_it_lets_through_a_value_that_was_refused(old_op, old, new_op, new):
    values = [n / 20 for n in range(-12, 13)]
    let_through = any(holds(v, new_op, new / 10) and not holds(v, old_op, old / 10) for v in values)
    assert bool(easier(bar(old_op, old / 10), bar(new_op, new / 10))) == let_through


@pytest.mark.parametrize(
    ("direction", "now", "lowered"),
    [("higher", 0.4, True), ("higher", 0.6, False), ("lower", 0.4, False), ("lower", 0.6, True)],
)
def test_an_easier_pass_score_minds_the_direction(direction, now, lowered):
    then, new = (bar("lte", 10, pass_score=score, direction=direction) for score in (0.5, now))
    assert bool(easier(then, new)) == lowered

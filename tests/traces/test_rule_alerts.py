"""Alerts on a rule's mean."""

from itertools import count

import pytest
from qualgate.services.matching import match_ready
from qualgate.services.rule_watch import watch_rules
from support.fakes import error, verdict
from support.spans import rag, span

NUMBERS = count(100)


def window_of(line, good=0, wrong=0, errors=0, empty=0):
    """Returns the states of the alerts after a window that holds just these traces."""
    line.wait(seconds=601), line.apply()
    spans = [step for bad in [False] * good + [True] * wrong for step in rag(next(NUMBERS), wrong=bad)]
    spans += [span(next(NUMBERS), 1, input__value="Why?") | {"status": {"code": 2}} for _ in range(errors)]
    line.spans(spans + [span(next(NUMBERS), 1, input__value="Why?") for _ in range(empty)])
    line.score(), watch_rules(line.site)
    return line.alerts


def test_a_rules_alert_fires_has_no_data_is_held_and_resolves(each_live):
    line, numbers = each_live, iter(range(1, 99))
    line.rule["alert"] = alert = {"threshold": 0.8, "window": 600, "min_count": 2, "channels": ["ops"]}

    def window(*wrong):
        line.wait(seconds=601), line.apply()
        for each in wrong:
            line.trace(next(numbers), wrong=each)
        line.score(), watch_rules(line.site), watch_rules(line.site), line.send()
        return line.told

    assert [window(0, 0)[:], window(0), window(0, 1)] == [[], ["opened"], ["opened", "degraded"]]
    alert["threshold"] = 0.5
    assert (window(0, 1)[-1], window()[-1], line.alerts) == ("held", "held", ["open"])
    alert["threshold"] = 0.8
    assert window(0, 0)[-1] == "resolved"


def test_a_laxer_judge_model_does_not_resolve_a_rules_alert(live):
    live.rule["alert"] = {"window": 600, "min_count": 1}
    live.apply(), live.trace(1, wrong=True), live.score(), watch_rules(live.site)
    live.project.judge["model"], live.services.handlers["judge"] = "lax", lambda _: verdict(1)
    live.wait(seconds=601), live.apply(), live.trace(2, wrong=True), live.score(), watch_rules(live.site)
    assert live.alert()["held"] == ["it scores other traces, or scores them differently"]


def test_deleting_failed_scores_does_not_resolve_a_rules_alert(live):
    live.rule["alert"] = {"min_count": 1}
    live.apply(), live.trace(1), live.score()
    live.services.handlers["judge"] = lambda _: error(401)
    live.trace(2), live.trace(3), live.score(), watch_rules(live.site)
    live.project.command("scores", "retry", "shop", "--delete"), watch_rules(live.site)
    assert (live.project.stored("trace_scores"), live.alerts) == (1, ["open"])


@pytest.mark.parametrize("instead", ["errors", "empty"])
def test_wrong_answers_that_turn_into_no_answers_resolve_nothing(each_live, instead):
    line = each_live
    line.rule["alert"] = {"window": 600}
    assert window_of(line, good=28, wrong=12) == window_of(line, good=28, **{instead: 12}) == ["open"]
    assert line.alert()["held"] == ["fewer of its matches get a score than when it was degraded"]
    assert window_of(line, good=39, **{instead: 1}) == ["resolved"]


def test_mostly_failed_requests_are_no_data_and_other_skips_are_not(each_live):
    each_live.rule["alert"] = {"window": 600}
    assert (window_of(each_live, good=10, empty=30), window_of(each_live, good=10, errors=11)) == ([], ["open"])
    assert "10 scores and 11 failures" in each_live.alert()["message"]


@pytest.mark.parametrize("easier", [{"min_count": 1}, {"window": 6000}])
def test_a_no_data_alert_outlasts_a_lower_floor_until_the_old_one_is_met(live, easier):
    live.rule["alert"] = {"window": 600, "min_count": 5}
    live.apply(), window_of(live, good=3)
    live.rule["alert"] |= easier
    assert (window_of(live, good=3), live.alert()["held"]) == (["open"], ["its window or min_count has changed"])
    assert window_of(live, good=5) == ["resolved"]


def test_a_backlog_when_the_alert_opens_does_not_lower_what_it_asks_for(each_live):
    line = each_live
    line.rule["alert"] = {"window": 600}
    line.apply(), line.spans([step for n in range(1, 41) for step in rag(n, wrong=n > 28)]), line.score()
    line.spans([step for n in range(41, 81) for step in rag(n)] + [span(n, 1) for n in range(81, 84)])
    line.wait(seconds=2), match_ready(line.site), watch_rules(line.site)
    assert line.alerts == window_of(line, good=24, empty=16) == ["open"]

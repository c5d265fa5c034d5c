"""Raising, repeating, sending and closing alerts."""

import asyncio

import pytest
from qualgate.models.access import Actor
from qualgate.models.errors import Refused
from qualgate.services import alerting
from qualgate.services.alerts import close_alert, list_inbox, mark_read
from qualgate.services.attempt import run_directly
from qualgate.services.listing import Paging
from qualgate.services.recovery import cancel_run
from qualgate.services.site_values import set_public_url
from support.fakes import error
from support.timeline import Timeline


def broken(line):
    """A run whose workflow fails, and says what it was asked."""
    line.services.handlers["app"] = lambda call: error(401, f"No: {call.body['question']}")
    result = line.run()
    line.services.handlers["app"] = line.services.answer
    return result


def test_a_degraded_run_alerts_and_a_real_recovery_resolves(each_line):
    line = each_line
    line.policy["criteria"].append({"metric": "exact", "mode": "delta", "threshold": -0.1})
    line.apply()
    set_public_url(line.site, "https://qualgate.example.com/", given=True)
    assert [line.run(wrong)["alert"] for wrong in (0, 10, 0, 0)] == [
        None,
        {"id": 1, "outcome": "is opened"},
        {"id": 1, "outcome": "is resolved"},
        None,
    ]
    firing, resolved = line.services.hooked
    assert [(each["status"], each["alert_id"], each["policy"], each["run"]) for each in (firing, resolved)] == [
        ("firing", 1, "shop-core", 2),
        ("resolved", 1, "shop-core", 3),
    ]
    assert firing["message"] == (
        "shop-core is degraded (suite core, run 2, revision r1): "
        "exact is at 0.5000 and needs mean ≥ 0.8000; 1 more check failed."
    )
    assert (firing["url"], line.alerts) == ("https://qualgate.example.com/runs/2", ["resolved"])


def test_an_invalid_run_alerts_with_its_reasons_and_no_conversation(line):
    assert "What is item" in broken(line)["reason_details"][0]["message"]
    assert "scoring_incomplete" in line.services.hooked[0]["message"]
    assert "item " not in str(line.services.hooked) + str(line.alert())
    line.policy["criteria"] = []
    assert (line.run()["verdict"], line.told) == ("no_criteria", ["opened", "resolved"])


def test_the_cooldown_withholds_repeats_and_says_so(each_line):
    line = each_line
    line.run(10)
    line.wait(seconds=3598)
    assert "cooldown" in line.run()["alert"]["outcome"]
    line.run()
    assert (line.told, line.alerts) == (["opened", "repeat"], ["open"])
    assert {each["detail"] for each in line.alert()["notices"][1]["deliveries"]} == {"within the cooldown of 3,600 s"}


def test_a_cooldown_of_zero_never_withholds(line):
    line.policy["alerts"]["cooldown"] = 0
    line.run(10), line.run()
    assert line.told == ["opened", "repeat"]


def test_the_cooldown_never_withholds_a_first_notice_or_a_first_degraded(line):
    broken(line), broken(line), line.run(10), line.run(10), line.run(0), line.run(10)
    assert (line.told, line.alerts) == (["opened", "degraded", "resolved", "opened"], ["resolved", "open"])


def test_a_pass_resets_the_cooldown_even_when_the_alert_stays_open(line):
    line.run(10)
    line.criterion["threshold"] = 0.5
    line.run(10), line.run(15), line.run(15)
    assert line.told == ["opened", "held", "repeat"]


def test_a_receiver_that_is_down_gets_its_notices_later_and_in_order(each_line):
    line = each_line
    line.services.hook_status = 503
    line.run(10), line.run(10), line.run(0)
    assert (line.told, line.alert()["unsent"]) == ([], 3)
    restarted = line.project.site
    restarted.now, line.site = line.site.now, restarted
    line.services.hook_status = 200
    line.wait(seconds=60)
    line.send(), line.send()
    assert (line.told, line.alert()["unsent"]) == (["opened", "repeat", "resolved"], 0)
    assert len({call.headers["webhook-id"] for call in line.services.calls["hook"]}) == 3


def test_a_send_waits_as_long_as_the_receiver_asks(line):
    line.services.handlers["hook"] = lambda _: error(429, headers={"retry-after": "300"})
    line.run(10)
    for seconds, calls in ((299, 1), (1, 2)):
        line.wait(seconds=seconds)
        line.send()
        assert line.services.count("hook") == calls


def test_a_notice_that_is_always_refused_is_given_up_and_counts_as_no_warning(line):
    line.services.hook_status = 400
    line.run(10)
    for _ in range(12):
        line.wait(minutes=1)
        line.send()
    assert (line.services.count("hook"), line.alert()["notices"][0]["deliveries"][1]["state"]) == (10, "failed")
    line.services.hook_status = 200
    line.run(10)
    assert line.told == ["repeat"]


def test_run_tries_pending_sends_before_it_exits(local):
    line = Timeline(local)
    line.services.wrong, line.services.hook_status = range(10), 503
    assert "an alert has not reached ops, and will be tried again: HTTP 503" in local.run().err
    line.services.wrong, line.services.hook_status = (), 200
    assert (local.run().err, line.told) == ("", ["opened", "resolved"])


def test_only_those_who_were_warned_hear_of_the_recovery(line):
    line.run(10)
    line.project.config["channels"]["new"] = {"webhook": f"{line.services.url}/hook/new"}
    line.policy["alerts"]["channels"] = ["new"]
    line.run(0)
    assert [call.path for call in line.services.calls["hook"]] == ["/hook", "/hook"]


def test_no_alert_with_alerts_off_or_for_a_cancelled_run(line):
    cancelled = line.report(cancel_run(line.site, line.queue()).id)
    line.policy["alerts"]["enabled"] = False
    assert [each["alert"] for each in (cancelled, line.run(10))] == [
        {"id": None, "outcome": "the run was cancelled"},
        {"id": None, "outcome": "the policy's alerts are switched off"},
    ]
    assert line.alerts == []


def test_a_rescore_neither_raises_nor_resolves(line):
    line.run(0), line.run(10)
    assert [line.run(rescore_of=source)["verdict"] for source in (2, 1)] == ["degraded", "pass"]
    assert (line.alerts, len(line.alert()["notices"])) == (["open"], 1)


def test_a_verdict_is_not_stored_without_its_alert(each_line, monkeypatch):
    line = each_line
    line.services.wrong = range(10)
    monkeypatch.setattr(alerting, "remember", lambda _, plan, outcome, *more: [] if outcome.reasons else 1 / 0)
    asyncio.run(run_directly(line.site, line.queue(), 0))
    line.send()
    assert (line.report(1)["verdict"], [each["verdict"] for each in line.services.hooked]) == ("invalid", ["invalid"])


def test_an_alert_closed_by_hand_reads_closed_and_the_next_failure_opens_another(each_line):
    line = each_line
    line.run(10)
    closed = close_alert(line.site.acting_as(Actor("user:mina", admin=True)), 1, "Known, and accepted")
    assert (closed["state"], closed["closed_by"], closed["close_reason"]) == (
        "closed",
        "user:mina",
        "Known, and accepted",
    )
    with pytest.raises(Refused, match="already closed"):
        close_alert(line.site, 1, "Again")
    line.run(0), line.run(10)
    assert (line.alerts, line.told) == (["closed", "open"], ["opened", "opened"])


def test_every_administrator_has_an_inbox(each_line):
    line = each_line
    line.run(10), line.run(10), line.run(0)
    first, second = (line.site.acting_as(Actor(name, admin=True)) for name in ("user:a", "user:b"))
    assert (mark_read(first, [1]), mark_read(first, [1])) == (1, 0)
    inboxes = [
        [(n["why"], n["important"], n["read"]) for n in list_inbox(each, Paging())["items"]] for each in (first, second)
    ]
    assert inboxes == [[("resolved", False, False), ("opened", True, read)] for read in (True, False)]


def test_the_commands_list_show_and_close(local):
    line = Timeline(local)
    line.run(10)
    assert local.command("alerts", "list", "--json").json["items"][0]["state"] == "open"
    assert "ops: sent" in local.command("alerts", "show", 1).out
    assert [local.command("alerts", "close", 1, "--reason", reason).code for reason in (" ", "Seen")] == [2, 0]
    assert "closed" in local.command("alerts", "list").out

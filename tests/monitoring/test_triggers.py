"""Deploy, schedule and change triggers, their skips, and the pause."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from qualgate.decisions.rollout import same_revision
from qualgate.decisions.ticks import next_tick
from qualgate.models.errors import Paused, Refused
from qualgate.models.policies import cron_expression
from qualgate.models.triggers import Deploy, DeployEvent
from qualgate.services.alerts import close_alert
from qualgate.services.deploying import receive_deploys, receive_prefect_event
from qualgate.services.editing import read_entry, set_connected
from qualgate.services.pausing import pause, resume
from qualgate.services.scheduling import fire_schedule
from support.fakes import error
from support.project import wait_for


def triggers(results):
    return [(each["trigger"], each["revision"], each["verdict"]) for each in results]


def test_a_deploy_queues_a_run_for_each_policy_and_waits_for_three_ready_probes(each_line):
    line = each_line
    line.project.config["policies"]["second"] = {"workflow": "shop", "suite": "core"}
    assert [run["policy"] for run in line.deploy("r2")["runs"]] == ["second", "shop-core"]
    for revision, ready in (("r1", True), ("r2", True), ("r2", True), ("r2", False), ("r2", True), ("r2", True)):
        line.services.deployed |= {"revision": revision, "ready": ready}
        line.probe(1)
        assert line.work() == []
    line.probe(1)
    assert line.services.count("revision") == 7
    assert triggers(line.work()) == [("deploy", "r2", "no_criteria"), ("deploy", "r2", "pass")]


def test_a_rollout_that_never_comes_is_invalid_and_alerts(line):
    line.deploy("r2")
    line.probe(15, apart=60)
    assert line.report(1)["state"] == "Queued"
    line.probe(1, apart=60)
    line.send()
    assert (line.report(1)["reasons"][0], line.told) == ("rollout_timeout", ["opened"])


def test_neither_downtime_nor_waiting_for_its_turn_counts_against_a_rollout(line):
    line.deploy("r2")
    line.probe(2, apart=5000)
    line.project.sql("UPDATE runs SET scoring = 'shop'")
    line.probe(20, apart=60)
    assert line.report(1)["state"] == "Queued"


def test_without_a_probe_the_last_deploy_gives_the_revision(line):
    del line.project.workflow["revision"]
    assert line.run()["revision"] is None
    line.deploy("v7")
    line.probe(1)
    assert triggers([*line.work(), line.run()]) == [("deploy", "v7", "pass"), ("manual", "v7", "pass")]


def test_the_same_revision_is_skipped_for_ten_minutes_unless_another_came_between(each_line):
    line = each_line

    def runs(revision, minutes=0):
        line.wait(minutes=minutes)
        return len(line.deploy(revision)["runs"])

    assert [runs("r1"), runs("r1"), runs("r1", 9.9), runs("r1", 0.1), runs("r2"), runs("r1")] == [1, 0, 0, 1, 1, 1]
    assert line.skips == [("duplicate", 2)]


def test_copies_of_one_event_at_once_make_one_run(each_line):
    line = each_line
    line.apply()
    event = DeployEvent("shop", Deploy(revision="r2"), "api")
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda _: receive_deploys(line.site, [event]), range(24)))
    assert (sum(len(each["runs"]) for each in receipts), line.skips) == (1, [("duplicate", 23)])


def test_a_newer_deploy_ends_the_waiting_run_without_an_alert(line):
    line.deploy("r2"), line.deploy("r3")
    first = line.report(1)
    assert (first["verdict"], first["reasons"], line.alerts) == ("invalid", ["revision_changed"], [])
    assert "has run 2" in first["alert"]["outcome"]


@pytest.mark.parametrize(
    ("deployed", "on", "verdict", "alerts"),
    [("r1", True, "pass", []), ("r2", True, "invalid", []), ("r2", False, "invalid", ["open"])],
)
def test_a_deploy_of_another_revision_ends_the_scoring_run(line, deployed, on, verdict, alerts):
    line.policy["triggers"]["deploy"] = on
    released, _ = line.services.hold_after("app", 2), line.queue()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(line.work)
        wait_for(lambda: line.services.count("app") > 2)
        line.deploy(deployed)
        released.set()
        working.result()
    # Read last: the worker may leave while the deploy, which took the run from it, is still writing the verdict.
    assert (line.report(1)["verdict"], line.alerts) == (verdict, alerts)


SKIPS = {
    "other_environment": (
        lambda line: line.project.workflow.update(environment="production"),
        {"environment": "staging"},
    ),
    "not_success": (lambda _: None, {"status": "failure"}),
    "trigger_off": (lambda line: line.policy["triggers"].update(deploy=False), {}),
    "disconnected": (lambda line: line.policy.update(connected=False), {}),
    "suite_disabled": (lambda line: line.project.suite.update(enabled=False), {}),
    "no_policy": (lambda line: line.project.config.pop("policies"), {}),
    "paused": (lambda line: pause(line.site), {}),
}


@pytest.mark.parametrize("reason", SKIPS)
def test_a_deploy_that_starts_no_run_is_a_recorded_skip(line, reason):
    arrange, said = SKIPS[reason]
    arrange(line)
    receipt = line.deploy("r2", **said)
    assert (receipt["runs"], receipt["skips"][0]["reason"], line.skips) == ([], reason, [(reason, 1)])


def test_an_old_event_that_comes_again_or_late_does_not_overtake_the_new_one(line):
    line.deploy("r2", key="a", happened_at=line.now - timedelta(seconds=2))
    line.deploy("r3", key="b", happened_at=line.now)
    late = line.deploy("r2", key="a"), line.deploy("r2b", key="c", happened_at=line.now - timedelta(seconds=1))
    assert ([each["skips"][0]["reason"] for each in late], line.report(2)["state"]) == (
        ["duplicate", "out_of_order"],
        "Queued",
    )


@pytest.mark.parametrize(
    ("resource", "payload", "skips"),
    [
        ("qualgate.workflow.shop", {"revision": "r2"}, []),
        ("ci.job.7", {"workflow": "shop", "revision": 2, "by": "ci"}, []),
        ("qualgate.workflow.other", {"revision": "r2"}, [("bad_event", 1)]),
        ("ci.job.7", {"revision": "r2"}, [("bad_event", 1)]),
        ("qualgate.workflow.shop", {}, [("bad_event", 1)]),
    ],
)
def test_a_prefect_event_counts_once_however_often_it_is_read(line, resource, payload, skips):
    line.apply()
    event = {
        "id": "1",
        "occurred": "2027-01-04T00:00:00Z",
        "resource": {"prefect.resource.id": resource},
        "payload": payload,
    }
    receive_prefect_event(line.site, event), receive_prefect_event(line.site, event)
    assert (line.skips, line.project.stored("runs")) == (skips, 0 if skips else 1)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("ab12cd3", "AB12CD3" + "0" * 33, True),
        ("ab12cd", "ab12cd" + "0" * 34, False),
        ("2027010", "20270104", False),
        ("v1", "V1", False),
        (None, "r1", False),
    ],
)
def test_a_short_commit_is_its_full_one(a, b, same):
    assert same_revision(a, b) == same_revision(b, a) == same


@pytest.mark.parametrize(
    ("written", "zone", "after", "tick"),
    [
        ("hourly", "UTC", (1, 4, 0, 0), (1, 4, 1, 0)),
        ("daily", "Asia/Seoul", (1, 4, 0, 0), (1, 4, 17, 0)),
        ("Daily 9:30", "UTC", (1, 4, 0, 0), (1, 4, 9, 30)),
        ("weekly sunday 23:05", "UTC", (1, 4, 0, 0), (1, 10, 23, 5)),
        ("30 2 * * *", "America/New_York", (3, 14, 0, 0), (3, 14, 7, 0)),  # That day has no 02:30.
    ],
)
def test_ticks(written, zone, after, tick):
    assert next_tick(cron_expression(written), zone, datetime(2027, *after, tzinfo=UTC)) == datetime(
        2027, *tick, tzinfo=UTC
    )


def tick(line):
    """As Prefect's schedule would."""
    return asyncio.run(fire_schedule(line.site, "shop-core"))


def test_a_tick_runs_once_whoever_asks(each_line):
    line = each_line
    line.policy["triggers"]["cron"] = "hourly"
    line.poll()
    assert tick(line) is None
    line.wait(hours=1, seconds=2)
    line.poll()
    assert (tick(line), tick(line), triggers(line.work())) == (1, None, [("schedule", "r1", "pass")])


def test_ticks_missed_during_downtime_become_one_run(line):
    line.policy["triggers"]["cron"] = "hourly"
    line.apply()
    line.wait(days=3, minutes=58)
    line.poll(), line.poll()
    assert (len(line.work()), line.skips) == (1, [])
    line.wait(minutes=2)
    assert tick(line).code == "too_soon"


def test_a_five_minute_schedule_loses_no_tick_to_jitter(line):
    line.policy["triggers"]["cron"] = "*/5 * * * *"
    line.apply()
    for seconds in (308, 293, 296):
        line.wait(seconds=seconds)
        tick(line)
        assert len(line.work()) == 1


def test_an_edited_schedule_counts_from_the_edit(line):
    line.policy["triggers"]["cron"] = "hourly"
    line.apply()
    line.wait(hours=3)
    line.policy["triggers"]["cron"] = "daily 02:00"
    line.poll()
    assert (line.work(), line.skips) == ([], [])


def test_a_tick_is_skipped_while_a_run_is_unfinished_and_queues_behind_another_policy(line):
    line.policy["triggers"]["cron"] = "hourly"
    line.project.config["policies"]["second"] = {"workflow": "shop", "suite": "core", "triggers": {"cron": "hourly"}}
    line.queue()
    line.wait(minutes=61)
    line.poll()
    assert ([each["policy"] for each in line.work()], line.skips) == (["shop-core", "second"], [("unfinished", 1)])


def test_a_tick_with_no_revision_is_skipped_and_alerts(line):
    line.policy["triggers"]["cron"] = "hourly"
    line.apply()
    line.services.handlers["revision"] = lambda _: error(404)
    line.wait(minutes=61)
    line.poll()
    assert (line.work(), line.skips, line.alerts) == ([], [("no_revision", 1)], ["open"])
    line.services.handlers["revision"] = lambda _: line.services.deployed
    line.wait(hours=1)
    line.poll(), line.work()
    assert line.told == ["opened", "resolved"]


def changed(line, definition, minutes=5):
    line.services.deployed["definition"] = definition
    line.wait(minutes=minutes)
    line.poll()
    return [each["trigger"] for each in line.work()]


def test_a_change_runs_once_whatever_the_verdict_and_the_order_of_keys(each_line):
    line = each_line
    line.policy["triggers"]["change"], line.services.wrong = True, range(10)
    assert [changed(line, each) for each in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2})] == [
        ["change"],
        [],
        ["change"],
    ]


def test_a_change_that_comes_too_soon_is_looked_at_again(line):
    line.policy["triggers"]["change"] = True
    assert [changed(line, "a"), changed(line, "b", 1), changed(line, "b", 3.9), changed(line, "b", 0.1)] == [
        ["change"],
        [],
        [],
        ["change"],
    ]
    assert line.skips == [("too_soon", 2)]


@pytest.mark.parametrize("way_out", ["close", "settle"])
def test_a_timestamp_in_the_definition_pauses_the_trigger_and_alerts(line, way_out):
    line.policy["triggers"]["change"] = True
    assert sum(len(changed(line, number)) for number in range(15)) == 12
    line.run()
    assert (line.skips, line.told) == ([("change_limit", 3)], ["opened"])
    if way_out == "close":
        close_alert(line.site, 1, "The timestamp is gone")
        assert (changed(line, "fixed"), line.alerts) == (["change"], ["closed"])
    else:
        assert (changed(line, 14), line.alerts) == ([], ["resolved"])


def test_a_probe_that_stays_down_alerts_and_a_blip_does_not(line):
    line.policy["triggers"]["change"] = True
    up = line.services.handlers["revision"]
    for handler, minutes, alerts in (
        (None, 0, []),
        (up, 4, []),
        (None, 4, []),
        (None, 5, ["open"]),
        (up, 1, ["resolved"]),
    ):
        line.services.handlers["revision"] = handler or (lambda _: error(503))
        changed(line, "a", minutes)
        assert line.alerts == alerts


def test_the_pause_stops_a_run_and_it_goes_on_afterwards(each_line):
    line = each_line
    released, _ = line.services.hold_after("app", 5), line.queue()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(line.work)
        wait_for(lambda: line.project.stored("answers") == 5)
        assert (pause(line.site, "Maintenance"), working.result()[0]["state"]) == (1, "Queued")
    released.set()
    asked, line.policy["alerts"]["cooldown"] = line.services.count("app"), 5
    with pytest.raises(Paused):
        line.queue()
    assert (line.work()[0]["state"], line.services.count("app")) == ("Queued", asked)
    assert read_entry(line.site, "policies", "shop-core")["settings"]["alerts"]["cooldown"] == 5
    resume(line.site)
    assert (line.work()[0]["verdict"], line.services.count("app")) == ("pass", asked + 15)


def test_disconnecting_keeps_history_and_settings_and_outlasts_an_apply(line):
    line.policy["triggers"]["cron"] = "hourly"
    line.run()
    before = read_entry(line.site, "policies", "shop-core")["settings"]
    set_connected(line.site, "shop-core", False)
    line.wait(hours=5)
    line.poll()
    with pytest.raises(Refused, match="disconnected"):
        line.queue()
    assert "was edited elsewhere" in line.project.command("check", "--offline").out
    assert set_connected(line.site, "shop-core", True)["settings"] == before
    assert line.run()["baseline"] == 1


@pytest.mark.parametrize("started", ["NULL", "queued_at"])
def test_a_run_that_waited_while_its_policy_was_disconnected_asks_nothing_and_alerts_nobody(line, started):
    line.queue(), set_connected(line.site, "shop-core", False)
    line.project.sql(f"UPDATE runs SET started_at = {started}")
    [ended] = line.work()
    assert (ended["verdict"], ended["alert"]["outcome"]) == ("invalid", "the policy is disconnected")
    assert (line.services.count("app"), line.alerts) == (0, [])


def test_check_finds_the_conflict_that_a_run_would_meet(line):
    line.apply(), set_connected(line.site, "shop-core", False)
    line.policy["baseline"] = "last_run"
    checked = line.project.command("check", "--offline")
    assert (checked.code, "policies.shop-core" in checked.out, line.project.run().code) == (2, True, 2)


def test_a_run_says_that_the_workflow_was_not_ready(line):
    assert line.run()["notes"] == []
    line.services.deployed["ready"] = False
    assert "not ready" in line.run()["notes"][0]


def test_skips_and_the_pause_show_beside_runs(local):
    local.command("apply")
    local.command("pause", "--reason", "Moving house")
    assert "Skipped shop-core (paused)" in local.command("deploy", "shop", "r2").out
    listed = local.command("runs", "list")
    assert ("The site is paused." in listed.out, "Moving house" in listed.err) == (True, True)
    assert local.command("runs", "list", "--json").json["skips"]["total"] == 1
    assert (local.run().code, local.command("resume").code, local.run().code) == (2, 0, 0)
    assert "pass (run 1)" in local.command("policies", "list").out


def test_an_event_from_the_future_blocks_no_later_one(line):
    line.deploy("r2", happened_at=line.now + timedelta(hours=9))
    line.wait(seconds=1)
    assert len(line.deploy("r3", happened_at=line.now)["runs"]) == 1


def test_a_deploy_whose_run_could_not_start_may_be_reported_again(line):
    line.policy["rollout_timeout"] = 1
    line.deploy("r2"), line.probe()
    assert len(line.deploy("r2")["runs"]) == 1

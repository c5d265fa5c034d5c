"""Runs whose process is killed, stopped, cancelled or slow."""

import asyncio
import signal
from datetime import timedelta

import pytest
from qualgate.deployments.following import follow
from qualgate.models.errors import Superseded
from qualgate.services import attempt
from qualgate.services.history import read_run, report
from qualgate.services.leases import LEASE
from qualgate.services.ownership import claim
from qualgate.services.project import load_project
from qualgate.services.queueing import Request, queue_run
from qualgate.services.recorder import Recorder
from qualgate.services.recovery import recover_orphans
from support.project import ended, wait_for


def halfway(project, answers=40):
    """A running process that has stored this many answers and their scores, and hangs on the next."""
    released = project.services.hold_after("app", answers)
    stored = project.stored("scores")
    process = project.start_run("--no-cache")
    wait_for(lambda: project.services.count("app") and project.stored("scores") == stored + 2 * answers)
    return process, released


def kill_halfway(project, answers=40):
    process, released = halfway(project, answers)
    process.kill()
    ended(process)
    released.set()


def test_a_killed_run_resumes_without_asking_again_for_what_it_stored(project, services):
    kill_halfway(project)
    stored, asked = {call.number for call in services.calls["app"][:40]}, services.count("app")
    project.judge["concurrency"] = 2
    result = project.run("--no-cache")
    assert (result.code, result.json["id"], result.json["metrics"]["correct"]["mean"]) == (0, 1, 0.9)
    assert sorted(call.number for call in services.calls["app"][asked:]) == sorted(set(range(100)) - stored)
    assert (services.count("judge"), project.stored("scores")) == (100, 200)


def test_a_stored_answer_is_not_asked_again_when_only_its_score_is_missing(local, services):
    released = services.hold_after("judge", 0)
    process = local.start_run()
    wait_for(lambda: services.count("app") and local.stored("answers") == 100)
    process.kill()
    ended(process)
    released.set()
    assert (local.run().code, services.count("app")) == (0, 100)


CHANGES = {
    "the revision went from r1 to r2": ("interrupted", lambda p: p.services.deployed.update(revision="r2")),
    "definition changed": ("interrupted", lambda p: p.services.deployed.update(definition="other")),
    "settings changed": ("interrupted", lambda p: p.policy["criteria"][0].update(threshold=0.5)),
    "answers are too old": ("interrupted", lambda p: p.sql("UPDATE runs SET started_at = '2001-01-01 00:00:00'")),
    "stored results are gone": ("data_lost", lambda p: p.sql("DELETE FROM answers")),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_a_run_that_cannot_resume_is_invalid_and_a_new_one_starts(local, cause):
    reason, change = CHANGES[cause]
    kill_halfway(local)
    change(local)
    result, old = local.run(), local.show(1)
    assert (result.code, result.json["id"], result.json["metrics"]["exact"]["scored"]) == (0, 2, 100)
    assert (old["state"], old["verdict"], old["reasons"][0], old["checks"][0]["threshold"]) == (
        "Error",
        "invalid",
        reason,
        0.8,
    )
    assert cause in result.err


def test_a_run_that_dies_three_times_is_interrupted(local):
    for _ in range(3):
        kill_halfway(local, answers=10)
    assert local.run().json["id"] == 2
    assert local.show(1)["reason_details"][0]["message"] == "The run's process died 3 times."


def test_ctrl_c_leaves_the_run_to_resume_and_is_no_death(local):
    process, released = halfway(local)
    process.send_signal(signal.SIGINT)
    result = ended(process)
    released.set()
    assert (result.code, result.out, local.sql("SELECT state, deaths FROM runs")) == (130, "", [("Queued", 0)])
    assert "Traceback" not in result.err
    assert local.run().json["id"] == 1


def test_with_no_probe_only_a_run_that_was_just_killed_resumes(local):
    del local.workflow["revision"]
    kill_halfway(local)
    resumed = local.run().json
    assert (resumed["id"], resumed["metrics"]["correct"]["usage"]["cached"]) == (1, 0)
    assert "Resumed with 40 earlier answers" in resumed["notes"][0]
    kill_halfway(local)
    local.sql("UPDATE runs SET active_at = datetime(active_at, '-16 minutes')")
    assert (local.run().json["id"], local.show(2)["reasons"][0]) == (3, "interrupted")


def test_with_no_probe_ctrl_c_cancels(local):
    del local.workflow["revision"]
    process, released = halfway(local)
    process.send_signal(signal.SIGINT)
    assert (ended(process).code, local.show(1)["verdict"]) == (130, "invalid")
    released.set()


def test_a_second_run_is_refused_and_cancelling_stops_the_first(project):
    process, _ = halfway(project)
    refused = project.run()
    assert (refused.code, project.show(1)["verdict"]) == (2, "pending")
    assert "Run 1 of 'shop-core' is unfinished" in refused.err
    assert project.command("runs", "cancel", 1).code == 0
    result = ended(process)
    assert (result.code, result.json["state"], result.json["reasons"][0]) == (3, "Error", "scoring_incomplete")
    assert result.json["metrics"]["exact"]["scored"] == 40
    assert project.command("runs", "cancel", 1).code == 2


def test_later_edits_never_change_a_run_that_has_started(project):
    process, released = halfway(project)
    project.policy["criteria"][0]["threshold"] = 1
    project.golden(range(5))
    assert project.command("apply").code == 0
    released.set()
    result = ended(process)
    assert (result.code, result.json["metrics"]["correct"]["items"]) == (0, 100)


def test_two_policies_take_turns_at_one_workflow(project, services):
    project.config["policies"]["second"] = dict(project.policy)
    first, released = halfway(project)
    second = project.start_run(policy="second")
    wait_for(lambda: project.sql("SELECT id FROM runs WHERE policy = 'second' AND holder IS NOT NULL"))
    released.set()
    one, two = ended(first).json, ended(second).json
    assert (one["verdict"], two["verdict"]) == ("pass", "pass")
    assert one["finished_at"] <= two["started_at"]


class Clock:
    def __init__(self, site):
        self.time, site.now = site.now(), lambda: self.time

    def advance(self, seconds):
        self.time += timedelta(seconds=seconds)


def queued(project, **options):
    project.save()
    site = project.site
    return site, Clock(site), queue_run(site, Request("shop-core", **options), load_project(site.config)).run_id


def test_a_holder_that_lost_its_lease_can_write_nothing(project):
    site, clock, run_id = queued(project)
    claim(site, run_id, 0, None)
    with pytest.raises(Superseded):
        claim(site, run_id, 0, None)
    recover_orphans(site)
    assert read_run(site, run_id).attempt == 0
    clock.advance(LEASE.total_seconds() + 1)
    recover_orphans(site)
    recorder = Recorder(site, run_id, 0)
    recorder.answers.append({"run_id": run_id, "item": "late", "repeat": 0})
    with pytest.raises(Superseded):
        asyncio.run(recorder.flush())
    assert project.stored("answers") == 0


def test_scoring_past_its_time_limit_is_invalid(project, services):
    site, clock, run_id = queued(project)

    async def hang(_):
        clock.advance(4.5 * 3600)
        await asyncio.Event().wait()

    services.handlers["judge"] = hang
    result = report(asyncio.run(follow(site, run_id)))
    assert (result["state"], result["reasons"][0]) == ("Error", "scoring_timeout")


@pytest.mark.parametrize(
    ("seen", "reasons"),
    [(["r1", "r2", "r1", "r2"], []), (["r1"], ["rollout_timeout"]), (["r2", "r2", "r2", "r3"], ["revision_changed"])],
)
def test_waiting_for_a_revision(local, services, monkeypatch, seen, reasons):
    monkeypatch.setattr(attempt, "POLL_SECONDS", 0)
    site, clock, run_id = queued(local, revision="r2")

    def probe(_):
        clock.advance(100)
        return services.deployed | {"revision": seen[min(services.count("revision"), len(seen)) - 1]}

    services.handlers["revision"] = probe
    assert report(asyncio.run(follow(site, run_id)))["reasons"] == reasons
    assert services.count("app") == (0 if reasons else 100)


@pytest.mark.parametrize(("revision", "reasons"), [("r1", []), ("r2", ["revision_changed"])])
def test_a_cancelled_run_is_rescored_only_while_its_revision_is_deployed(local, services, revision, reasons):
    released, process = services.hold_after("judge", 0), local.start_run()
    wait_for(lambda: local.stored("answers") == 100)
    services.deployed["revision"] = revision
    local.command("runs", "cancel", 1), released.set(), ended(process)
    assert local.rescore(1).json["reasons"] == reasons

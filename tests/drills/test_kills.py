"""kill -9 on each part, in each state of a deploy's run. It takes minutes, so `make drill` runs it."""

import json
import os
import time
from contextlib import suppress

import psutil
import pytest
from support.fakes import Services
from support.project import Project, wait_for
from support.serving import Served, all_gone, own_environment, runs_a_flow

pytestmark = pytest.mark.drill

STATES = ("awaiting rollout", "starting", "running", "comparing")
PARTS = ("flow", "runner", "server", "serve")
RECOVERY_SECONDS = 60


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def served(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    url = request.getfixturevalue("postgres").new_database("kills") if request.param == "postgresql" else ""
    Project(folder, Services("http://127.0.0.1:1")).save()
    served = Served(folder, own_environment(QUALGATE_DATABASE_URL=url))
    served.start()
    yield served
    served.stop()


def flow_process(served):
    with suppress(psutil.NoSuchProcess, StopIteration):
        return next((child for child in served.part("runner").children() if runs_a_flow(child)), None)


@pytest.mark.parametrize(("part", "state"), [(p, s) for p in PARTS for s in STATES if (p, s) != ("flow", STATES[0])])
def test_no_deploy_is_lost_no_item_doubled_and_no_run_stuck(served, services, capsys, monkeypatch, part, state):
    monkeypatch.chdir(served.folder)
    os.environ["QUALGATE_DATABASE_URL"] = served.environment["QUALGATE_DATABASE_URL"]
    project, revision = Project(served.folder, services, capsys), f"{part} {state}"
    project.judge["cache_days"], project.policy["alerts"] = 0, {"channels": ["ops"], "cooldown": 0}
    project.config["channels"], services.wrong = {"ops": {"webhook": f"{services.url}/hook"}}, range(30)
    project.command("apply")
    token = project.command("token", "create", revision, "--role", "ingest").out.strip()
    wait_for(lambda: served.is_ready() and not flow_process(served))
    if state != "awaiting rollout":
        services.deployed["revision"] = revision
    # Three probes for the rollout and one at the start; the next is the one after scoring.
    released = services.hold_after(*(("revision", 4) if state == "comparing" else ("app", 40)))
    [run_id] = served.deploy(token, revision)
    wait_for(
        {
            "awaiting rollout": lambda: services.count("revision"),
            "starting": lambda: flow_process(served),
            "running": lambda: project.show(run_id)["progress"]["scores"] == 80,
            "comparing": lambda: project.show(run_id)["state"] == "Comparing",
        }[state]
    )
    if part == "serve":
        victims = [psutil.Process(served.process.pid), *served.family()]
    else:
        victims = [flow_process(served) if part == "flow" else served.part(part)]
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    wait_for(lambda: all_gone(victims))
    services.deployed["revision"], killed = revision, time.monotonic()
    released.set()
    if part == "serve":
        served.process.wait()
        served.start()
    wait_for(lambda: services.hooked, RECOVERY_SECONDS - (time.monotonic() - killed))
    with capsys.disabled():
        print(f" {part}, {state}: the alert came {time.monotonic() - killed:.0f} s after the kill")
    result = project.show(run_id)
    assert (result["verdict"], result["metrics"]["correct"]["mean"]) == ("degraded", 0.7), json.dumps(result)
    assert (services.count("judge"), project.sql(f"SELECT count(*) FROM scores WHERE run_id = {run_id}")) == (
        100,
        [(200,)],
    )
    assert {body["run"] for body in services.hooked} == {run_id}
    wait_for(served.is_ready)
    going = {"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"]}}}
    wait_for(lambda: time.sleep(0.5) or served.ask("/flow_runs/count", flow_runs=going) == 0, 120)

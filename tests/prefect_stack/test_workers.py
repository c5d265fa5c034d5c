"""PostgreSQL, a Prefect server of one's own, two API processes and two workers."""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise

import psutil
import pytest
from support.cluster import Cluster, kill_with_children
from support.fakes import Services
from support.project import Project, wait_for


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), postgres.new_database("cluster"))
    Project(cluster.folder, Services("http://127.0.0.1:1")).save()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def project(cluster, services, capsys, monkeypatch):
    monkeypatch.chdir(cluster.folder)
    os.environ["QUALGATE_DATABASE_URL"] = cluster.environment["QUALGATE_DATABASE_URL"]
    project = Project(cluster.folder, services, capsys)
    project.token = project.command("token", "create", uuid.uuid4(), "--role", "ingest").out.strip()
    return project


def settle(project, seconds=90):
    site = project.site

    def idle():
        with site.reading() as connection:
            return not connection.exec_driver_sql("SELECT count(*) FROM runs WHERE verdict = 'pending'").scalar()

    wait_for(idle, seconds)


@pytest.mark.drill
def test_copies_of_a_deploy_make_one_run_each_and_both_workers_share_twenty_workflows(cluster, project):
    names = [f"w{number}" for number in range(20)]
    project.golden(range(10, 30))
    project.config["workflows"] = dict.fromkeys(names, project.workflow)
    project.config["policies"] = {name: project.policy | {"workflow": name} for name in names}
    project.config["policies"] |= {f"w0-{more}": project.policy | {"workflow": "w0"} for more in "ab"}
    project.command("apply")
    with ThreadPoolExecutor(16) as pool:
        events = enumerate(["w0"] * 50 + names[1:])
        queued = list(pool.map(lambda event: cluster.apis[event[0] % 2].deploy(project.token, "r1", event[1]), events))
    assert (sum(map(len, queued[:50])), sum(map(len, queued))) == (3, 22)
    settle(project, 400)
    runs = project.sql("SELECT workflow, started_at, finished_at, verdict, flow_run_id FROM runs ORDER BY 1, 2")
    assert ([run.verdict for run in runs], project.services.count("app")) == (["pass"] * 22, 22 * 20)
    assert all(a.finished_at <= b.started_at for a, b in pairwise(runs) if a.workflow == b.workflow)
    logs = [(cluster.folder / f"{name}.log").read_text() for name in ("one", "two")]
    assert all(any(run.flow_run_id in log for run in runs) for log in logs)


def test_the_event_trigger_of_prefect_yaml_reaches_a_worker(cluster, project):
    project.command("apply")
    prefect = cluster.apis[0]
    event = {"id": str(uuid.uuid4()), "occurred": datetime.now(UTC).isoformat(), "event": "qualgate.workflow.deployed"}
    event |= {"resource": {"prefect.resource.id": "qualgate.workflow.shop"}, "payload": {"revision": "r1"}}
    prefect.api.post("/events", json=[event]).raise_for_status()
    [flow_run] = wait_for(lambda: prefect.ask("/flow_runs/filter", flows={"name": {"any_": ["qualgate-deploy"]}}))
    assert prefect.final_state(flow_run["id"])["name"] == "Completed"
    settle(project)
    assert project.sql("SELECT trigger, verdict FROM runs WHERE policy = 'shop-core'") == [("deploy", "pass")]


def halfway(cluster, project, revision):
    project.command("apply")
    project.services.deployed["revision"] = revision
    released = project.services.hold_after("app", 40)
    [run_id] = cluster.apis[0].deploy(project.token, revision)
    wait_for(lambda: project.show(run_id)["progress"]["scores"] == 80)
    return run_id, released


def test_cancelling_a_workers_flow_run_cancels_its_run(cluster, project):
    run_id, _ = halfway(cluster, project, "r2")
    cluster.apis[0].ask(f"/flow_runs/{project.show(run_id)['flow_run_id']}/set_state", state={"type": "CANCELLING"})
    settle(project)
    assert project.show(run_id)["alert"] == {"id": None, "outcome": "the run was cancelled"}


def test_the_other_worker_and_the_other_api_take_over(cluster, project):
    run_id, released = halfway(cluster, project, "r3")
    flow_run = project.show(run_id)["flow_run_id"]
    [(holder,)] = project.sql(f"SELECT holder FROM runs WHERE id = {run_id}")
    parents = {parent.pid for parent in psutil.Process(json.loads(holder)["pid"]).parents()}
    worker = next(name for name in ("one", "two") if cluster.processes[name].pid in parents)
    leader = next(api for api in cluster.apis if "runs the loops" in api.log.read_text())
    kill_with_children(leader.process.pid), kill_with_children(cluster.processes[worker].pid)
    released.set()
    settle(project)
    result = project.show(run_id)
    assert (result["verdict"], result["metrics"]["correct"]["scored"], leader.final_state(flow_run)["name"]) == (
        "pass",
        100,
        "Crashed",
    )

"""A hundred seeded kills of any part, during deploys, runs, intake and alerts. `make drill` runs them."""

import itertools
import os
import random
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx
import psutil
import pytest
from support.cluster import Cluster, kill_with_children
from support.postgres import throwaway_postgres
from support.project import Project, wait_for
from support.serving import Served, all_gone, own_environment, runs_a_flow
from support.spans import otlp_json, rag

pytestmark = pytest.mark.drill

KILLS, WORKFLOWS, ITEMS = 50, ("shop", "bank"), 100


class Load(threading.Thread):
    """What was answered with 2xx is noted, and the rest is sent again, as a real sender would."""

    def __init__(self, urls, token):
        super().__init__(daemon=True)
        self.urls, self.done, self.traces, self.receipts = itertools.cycle(urls), threading.Event(), 0, []
        self.client = httpx.Client(headers={"authorization": f"Bearer {token}"}, timeout=30, trust_env=False)

    def send(self, path, body):
        def answered():
            with suppress(httpx.TransportError):
                reply = self.client.post(next(self.urls) + path, json=body)
                assert reply.status_code in (200, 202, 503), reply.text
                return reply.is_success and [reply.json()]

        return wait_for(answered, 180)[0]

    def run(self):
        deployed = 0
        while not self.done.wait(0.5):
            numbers = range(self.traces + 1, self.traces + 11)
            self.send("/v1/traces", otlp_json([span for n in numbers for span in rag(n, wrong=n % 10 == 0)]))
            self.traces += 10
            if time.monotonic() - deployed > 12:
                deployed, count = time.monotonic(), len(self.receipts)
                self.receipts.append(
                    self.send(f"/api/workflows/{WORKFLOWS[count % 2]}/deployments", {"revision": f"r{count}"})
                )


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: all_gone(processes))


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def named(pids, word):
    def has(process):
        with suppress(psutil.NoSuchProcess):
            return runs_a_flow(process) if word == "flow" else word in process.cmdline()

    return [process for pid in pids for process in family(pid) if has(process)][:1]


@pytest.fixture
def postgres():
    with throwaway_postgres() as server:
        yield server


@pytest.mark.parametrize("layout", ["one serve", "two APIs and two workers"])
def test_nothing_acknowledged_is_lost_doubled_or_stuck(
    layout, postgres, tmp_path, services, capsys, monkeypatch, request
):
    monkeypatch.chdir(tmp_path)
    os.environ["QUALGATE_DATABASE_URL"] = url = postgres.new_database("kills")
    project, services.wrong = Project(tmp_path, services, capsys), range(30)
    del project.workflow["revision"], project.workflow["retries"], project.judge["retries"]
    project.workflow["rate"], policy = 30, project.policy | {"alerts": {"channels": ["ops"], "cooldown": 0}}
    project.config |= {
        "workflows": dict.fromkeys(WORKFLOWS, project.workflow),
        "policies": {name: policy | {"workflow": name} for name in WORKFLOWS},
        "channels": {"ops": {"webhook": f"{services.url}/hook"}},
        "rules": {"helpful": {"workflow": "shop", "evaluator": "helpfulness"}},
    }
    project.save()
    chance, cluster = random.Random(layout), None if layout == "one serve" else Cluster(tmp_path, url)
    apis = cluster.apis if cluster else [Served(tmp_path, own_environment(QUALGATE_DATABASE_URL=url))]
    request.addfinalizer(cluster.stop if cluster else lambda: kill_with_children(apis[0].process.pid))
    (cluster or apis[0]).start()

    def victims(part):
        """And what starts them again, where `serve` does not."""
        api, worker = chance.choice(apis), chance.choice(["one", "two"])
        if part == "postgres":
            return family(postgres.pid), postgres.start
        if part == "api":
            return family(api.process.pid), api.launch
        if cluster and part != "flow":
            name, start = (
                ("prefect", cluster.start_prefect)
                if part == "server"
                else (worker, lambda: cluster.start_worker(worker))
            )
            return family(cluster.processes[name].pid), start
        return named(
            [each.pid for each in (cluster.processes.values() if cluster else [api.process])], part
        ), lambda: None

    def supervise():
        """As systemd would, for one that ended because the database was away while it started."""
        for api in (api for api in apis if api.process.poll() is not None):
            api.launch()
        for name in (name for name in ("one", "two") if cluster and cluster.processes[name].poll() is not None):
            cluster.start_worker(name)

    load = Load([api.url for api in apis], project.command("token", "create", "load", "--role", "ingest").out.strip())
    load.start()
    killed = Counter()
    while killed.total() < KILLS:
        time.sleep(chance.uniform(1, 9)), supervise()
        processes, restart = victims(part := chance.choice(["api", "runner", "server", "flow", "postgres"]))
        if processes:
            kill(processes), restart(), killed.update([part])
    assert load.is_alive()
    load.done.set()

    def count(rows):
        return project.sql(f"SELECT count(*) FROM {rows}")[0][0]

    unfinished = (
        "runs WHERE verdict = 'pending'",
        "deliveries WHERE state = 'pending'",
        "traces WHERE ready_at IS NOT NULL",
        "trace_scores WHERE status != 'completed'",
    )
    wait_for(lambda: time.sleep(1) or supervise() or not (load.is_alive() or any(map(count, unfinished))), 300)
    runs = {row.id: project.show(row.id) for row in project.sql("SELECT id FROM runs")}
    ends = Counter(run["reasons"][0] if run["reasons"] else run["verdict"] for run in runs.values())
    with capsys.disabled():
        print(f"\n{dict(killed)}; {load.traces:,} traces, {len(load.receipts)} deploys, runs: {dict(ends)}")
    assert all(
        (receipt["runs"] or receipt["skips"]) and {run["id"] for run in receipt["runs"]} <= runs.keys()
        for receipt in load.receipts
    )
    assert (ends["degraded"] > 0, ends.keys() - {"degraded", "revision_changed", "interrupted"}) == (True, set())
    for run in (run for run in runs.values() if run["verdict"] == "degraded"):
        assert (run["metrics"]["correct"]["mean"], count(f"scores WHERE run_id = {run['id']}")) == (0.7, 2 * ITEMS)
        assert run["id"] in {body["run"] for body in services.hooked}
    [(scores, mean)] = project.sql("SELECT count(*), avg(value) FROM trace_scores")
    assert (scores, count("spans"), mean) == (load.traces, 3 * load.traces, pytest.approx(0.9))
    assert len({call.headers["webhook-id"] for call in services.calls["hook"]}) == count(
        "deliveries WHERE channel = 'ops' AND state = 'sent'"
    )

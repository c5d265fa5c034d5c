"""Ten thousand traces, with kills during intake and during scoring. `make drill` runs it."""

import os
import subprocess
import sys
import time

import httpx
import pytest
from support.cluster import Cluster, kill_with_children
from support.fakes import verdict
from support.project import Project, wait_for
from support.serving import Served, own_environment

pytestmark = pytest.mark.drill


@pytest.mark.parametrize("where", ["sqlite", "two workers"])
def test_every_trace_is_scored_exactly_once(where, tmp_path, services, capsys, monkeypatch, public_data, request):
    monkeypatch.chdir(tmp_path)
    project, cluster = Project(tmp_path, services, capsys), None
    project.config["rules"] = {"helpful": {"workflow": "shop", "evaluator": "helpfulness"}}
    services.handlers["judge"] = lambda call: verdict(int("zzwrong" not in call.prompt))
    project.save()
    if where == "sqlite":
        (served := Served(tmp_path, own_environment())).start()
        request.addfinalizer(lambda: kill_with_children(served.process.pid))
    else:
        os.environ["QUALGATE_DATABASE_URL"] = url = request.getfixturevalue("postgres").new_database("trace_kills")
        request.addfinalizer((cluster := Cluster(tmp_path, url)).stop)
        cluster.start()
        served = cluster.apis[0]
    token, site = project.command("token", "create", "all", "--role", "admin").out.strip(), project.site

    def count(rows):
        with site.reading() as connection:
            return connection.exec_driver_sql(f"SELECT count(*) FROM {rows}").scalar()

    def restart():
        kill_with_children(served.process.pid)
        served.process.wait(), served.launch()

    send = [sys.executable, public_data.parent / "lab/traces.py", "10000", f"--port={served.port}", f"--token={token}"]
    sender = subprocess.Popen(send, stdout=subprocess.DEVNULL)
    assert wait_for(lambda: count("traces")) < 10_000
    restart()
    assert wait_for(lambda: time.sleep(0.2) or count("trace_scores WHERE value IS NOT NULL"), 180) < 10_000
    restart()
    if cluster:
        kill_with_children(cluster.processes["one"].pid), cluster.start_worker("one")
    assert sender.wait(120) == 0
    wait_for(lambda: time.sleep(1) or count("trace_scores WHERE value IS NOT NULL") >= 10_000, 240)
    wait_for(served.is_ready)
    found = httpx.get(
        f"{served.url}/api/scores/summary?workflow=shop", headers={"authorization": f"Bearer {token}"}
    ).json()
    assert (found["total"], found["completed"], found["mean"], count("spans")) == (10_000, 10_000, 0.9, 30_000)

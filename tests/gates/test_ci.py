"""Gating from a job that has nothing stored, and from a rollout."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from qualgate.clients import server
from qualgate.services.leases import SERVE, take_lease, this_process
from qualgate.services.pausing import pause
from qualgate.services.recovery import cancel_run
from ruamel.yaml import YAML
from support.api import api_around
from support.project import wait_for

DELTA = {"metric": "exact", "mode": "delta", "threshold": -0.1}


@pytest.fixture
def served(line):
    """The API, with the test in the place of the loops."""
    line.policy["criteria"].append(DELTA)
    with api_around(line) as api:
        take_lease(line.site, SERVE, this_process(), {"ui_url": "", "prefect": True})
        os.environ["QUALGATE_TOKEN"] = api.token("ci", role="read").headers["authorization"].split()[1]
        yield api


def in_empty_folder(project, monkeypatch, name="job"):
    (folder := project.folder / name).mkdir()
    monkeypatch.chdir(folder)
    return folder


def job(api, *options, then=lambda: None):
    """Runs the command, and carries out its run once it is there."""
    line, runs = api.line, api.line.project.stored("runs")
    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(line.project.command, "run", "shop-core", "--server", api.url, *options, save=False)
        then()
        wait_for(lambda: line.project.stored("runs") > runs or command.done())
        line.probe(), line.work()
        return command.result(60)


def test_a_job_in_an_empty_folder_gates_a_revision_on_a_server(served, monkeypatch):
    line = served.line
    line.run(0)
    folder = in_empty_folder(line.project, monkeypatch)
    line.services.deployed["revision"], line.services.wrong = "r2", range(3)
    result = job(served, "--revision", "r2", "--html", "r.html")
    assert (result.code, "Run 2 of shop-core: degraded" in result.out, "It is a mistake." in result.out) == (
        1,
        True,
        True,
    )
    assert [path.name for path in folder.iterdir()] == ["r.html"]
    line.services.wrong = ()
    again = job(served, "--revision", "r2", "--json")
    assert (again.code, again.json) == (0, line.report(3))


def test_a_job_joins_the_run_of_the_deploy_event_unless_the_settings_changed_since(served):
    line = served.line
    line.deploy("r1"), line.probe(), line.work()
    joined = job(served, "--revision", "r1", "--json")
    assert (joined.code, joined.json["id"], joined.json["trigger"]) == (4, 1, "deploy")
    line.wait(seconds=1)
    line.criterion["threshold"] = 0.9
    line.apply()
    assert job(served, "--revision", "r1", "--json").json["id"] == 2


@pytest.mark.parametrize("options", [(), ("--no-cache",)])
def test_a_job_does_not_join_a_degraded_run_of_an_older_prompt_or_from_the_cache(served, options):
    line = served.line
    line.services.wrong = range(10)
    line.deploy("r1"), line.probe(), line.work()
    assert job(served, "--revision", "r1", "--json").json["id"] == 1
    line.services.deployed["definition"]["prompt"] = "v1" if options else "v2"
    assert job(served, "--revision", "r1", "--json", *options).json["id"] == 2


def test_a_job_for_another_revision_waits_its_turn(served, monkeypatch):
    line = served.line
    monkeypatch.setattr(server, "POLL_SECONDS", 0.05)
    line.queue()
    assert job(served).code == 2
    line.queue()

    def end_the_other():
        wait_for(lambda: re.search(r'_count.*"409"} (?!1\.0)', served.admin.get("/metrics").text))
        cancel_run(line.site, 2)

    result = job(served, "--revision", "r1", "--json", then=end_the_other)
    assert (result.json["id"], "Waiting: Run 2" in result.err) == (3, True)


def test_a_server_that_refuses_is_2_and_one_that_is_away_is_3(served, services, monkeypatch):
    monkeypatch.setattr(server, "PATIENCE_SECONDS", 0)
    services.handlers["api"] = lambda _: {"status": "ok"}

    def code(*options):
        return served.line.project.command("run", "shop-core", "--server", *options).code

    assert [code("http://127.0.0.1:1"), code(services.url), code(""), code(served.url, "--revision", "")] == [
        3,
        2,
        2,
        2,
    ]
    os.environ["QUALGATE_TOKEN"] = "wrong"
    assert code(served.url) == 2


def test_a_job_gates_against_an_exported_run_and_without_one_never_exits_0(project, services):
    project.policy["criteria"] = [DELTA | {"threshold": -0.05}]
    project.write(
        "golden.csv",
        "question,answer,topic\n" + "".join(f"item {n % 90},It is {n % 90}.,t{n % 3}\n" for n in range(100)),
    )
    project.run(), project.command("runs", "export", 1, "-o", "baseline.json")
    if not os.environ.get("QUALGATE_DATABASE_URL"):
        os.environ["QUALGATE_HOME"] = str(project.folder / "bare")
        assert project.run().code == 4
        os.environ["QUALGATE_HOME"] = str(project.folder / "fresh")
    for wrong, code, worse in ((15, 0, 5), (16, 1, 6)):
        services.wrong = range(wrong)
        result = project.run("--baseline", "baseline.json")
        assert (result.code, result.json["metrics"]["exact"]["change"]["worse"]) == (code, worse)
    assert project.run().json["baseline"] == (1 if os.environ.get("QUALGATE_DATABASE_URL") else None)
    project.metrics["exact"]["ignore_case"] = True
    result = project.run("--baseline", "baseline.json")
    assert (result.code, "Export a newer run" in result.json["reason_details"][0]["message"]) == (3, True)


DAMAGES = {
    "Invalid JSON": lambda run: json.dumps(run)[:-50],
    "has no results": lambda run: json.dumps({key: run[key] for key in ("id", "verdict")}),
    "not fully scored": lambda run: json.dumps(run | {"fully_scored": False}),
    "are not the 200": lambda run: json.dumps(run | {"results": run["results"][1:]}),
    "does not go with": lambda run: json.dumps(run | {"results": [run["results"][0] | {"score": None}]}),
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_a_bad_baseline_file_is_refused_and_stores_nothing(local, cause):
    local.run()
    local.write("bad.json", DAMAGES[cause](local.command("runs", "export", 1).json))
    result = local.run("--baseline", "bad.json")
    assert (result.code, cause in result.err, local.stored("runs")) == (2, True, 1), result.err


def test_a_candidate_touches_no_setting_baseline_or_alert(each_line):
    line, project = each_line, each_line.project
    line.policy |= {"criteria": [dict(DELTA)], "baseline": "last_run"}
    line.run(0)
    take_lease(line.site, SERVE, this_process(), {"ui_url": ""})
    stored = project.command("export").out
    line.policy["criteria"][0]["threshold"], line.services.wrong = 0, range(1)
    result = project.command("run", "shop-core", "--candidate", "--json", "--revision", "r1")
    assert (result.code, result.json["baseline"], result.json["trigger"]) == (1, 1, "candidate")
    assert (project.command("export").out, line.alerts, project.command("baseline", "accept", 2).code) == (
        stored,
        [],
        2,
    )
    assert line.run(0)["baseline"] == 1


def test_a_candidate_can_take_its_baseline_from_a_server(served):
    line = served.line
    os.environ["QUALGATE_HOME"] = str(line.project.folder / "job")
    codes = [line.project.command("run", "shop-core", "--candidate", "--server", served.url).code]
    line.run(0)
    line.services.wrong = range(3)
    codes.append(line.project.command("run", "shop-core", "--candidate", "--server", served.url).code)
    assert (codes, served.admin.get("/api/runs").json()["total"], line.alerts) == ([4, 1], 1, [])


def test_the_rollout_gate_passes_only_a_finished_pass(served):
    line = served.line

    def ask(revision, **more):
        reply = served.admin.post("/api/policies/shop-core/gate", json={"revision": revision, **more})
        return reply.status_code, reply.json()["result"], reply.json()["run"]

    assert [ask("r1"), ask("r1"), ask("typo"), ask("r1")] == [(200, "pending", number) for number in (1, 1, 2, 1)]
    line.probe(), line.work()
    assert [ask("r1"), ask("r1", allow_no_baseline=True)] == [(200, "fail", 1), (200, "pass", 1)]
    for revision, wrong, result in (("r2", (), "pass"), ("r3", range(9), "fail")):
        line.services.deployed["revision"], line.services.wrong = revision, wrong
        assert ask(revision)[1] == "pending"
        line.probe(), line.work()
        assert ask(revision)[1] == result
    line.services.deployed["revision"] = "r2"
    assert ask("r2")[1] == "pass"
    line.services.deployed["definition"] = "another prompt"
    assert ask("r2")[1] == "pending"
    pause(line.site)
    assert ask("r4") == (200, "pending", None)


def test_the_argo_template_asks_as_the_gate_expects_and_cannot_end_well_while_pending(served):
    [metric] = YAML().load(Path(__file__).parents[2] / "examples/ci/argo-analysis.yaml")["spec"]["metrics"]
    web = metric["provider"]["web"]
    path = web["url"].replace("{{args.server}}", "").replace("{{args.policy}}", "shop-core")
    assert (
        served.admin.request(web["method"], path, json=web["jsonBody"] | {"revision": "r1"}).json()["result"]
        == "pending"
    )
    assert (web["jsonPath"], metric["successCondition"], metric["failureCondition"]) == (
        "{$.result}",
        'result == "pass"',
        'result == "fail"',
    )
    assert (metric["consecutiveSuccessLimit"], metric["inconclusiveLimit"] >= metric["count"]) == (1, True)

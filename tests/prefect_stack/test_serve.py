"""Runs as flow runs, on one real Prefect server that `serve` starts for this file."""

import json
import os
import shutil
import sqlite3
import uuid
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import sync_playwright
from qualgate.examples.help_centre.app import create_app, read_articles
from support.fakes import Services, error, serve_in_thread
from support.needs import missing
from support.project import Project, ended, wait_for
from support.serving import Served, all_gone, own_environment

SECRET = "sk-planted-secret-value"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    Project(folder, Services("http://127.0.0.1:1")).save()
    served = Served(folder, own_environment(SECRET=SECRET), "--poll=1")
    served.start()
    yield served
    served.stop()


@pytest.fixture
def project(served, services, capsys, monkeypatch):
    monkeypatch.chdir(served.folder)
    return Project(served.folder, services, capsys)


def holder_of_unfinished_run(project):
    [(run_id, holder, flow_run_id)] = project.sql("SELECT id, holder, flow_run_id FROM runs WHERE verdict = 'pending'")
    return run_id, psutil.Process(json.loads(holder)["pid"]), flow_run_id


def halfway(project):
    released, stored = project.services.hold_after("app", 40), project.stored("scores")
    process = project.start_run("--no-cache")
    wait_for(lambda: project.stored("scores") == stored + 80)
    return process, released


def test_a_run_is_a_flow_run_with_named_states_batches_and_artifacts(project, served):
    project.golden(range(500))
    result = project.run().json
    flow_run = {"id": {"any_": [result["flow_run_id"]]}}
    assert (result["verdict"], result["metrics"]["correct"]["mean"]) == ("pass", 0.9)
    assert served.state_names(result["flow_run_id"]) == ["Queued", "Running", "Comparing", "Completed"]

    def completed_tasks():
        tasks = served.ask("/task_runs/filter", flow_runs=flow_run)
        return sorted(task["name"] for task in tasks if task["state_name"] == "Completed")

    wait_for(lambda: len(completed_tasks()) == 5)
    assert completed_tasks()[:3] == [f"batch {number} of 3" for number in (1, 2, 3)]
    artifacts = {each["type"]: each["data"] for each in served.ask("/artifacts/filter", flow_runs=flow_run)}
    assert artifacts["progress"] == 100
    assert "pass" in artifacts["markdown"].splitlines()[0]
    assert json.loads(artifacts["table"])[0]["Mean"] == "0.9000"


def test_a_broken_run_is_error_and_its_key_reaches_no_prefect_record(project, served, services):
    project.judge["api_key"] = "${SECRET}"
    services.handlers["judge"] = lambda call: error(401, f"Wrong: {call.headers['authorization']}")
    result = project.run().json
    assert served.state_names(result["flow_run_id"]) == ["Queued", "Running", "Error"]
    assert "refused the key" in served.state(result["flow_run_id"])["message"]
    assert services.calls["judge"][0].headers["authorization"] == f"Bearer {SECRET}"
    records = "".join(sqlite3.connect(served.folder / ".qualgate/prefect/prefect.db").iterdump())
    logs = "".join(path.read_text() for path in served.folder.rglob("*.log"))
    assert "Bearer ${SECRET}" in records
    assert not any(secret in records + logs for secret in (SECRET, served.login))
    assert "What is item" not in records


def test_a_variable_that_serve_lacks_is_named(project):
    os.environ["ONLY_HERE"], project.judge["api_key"] = "key", "${ONLY_HERE}"
    result = project.run()
    assert (result.code, result.json["reasons"]) == (3, ["dispatch_failed"])
    assert "ONLY_HERE" in result.json["reason_details"][0]["message"]


def test_prefect_needs_its_login_and_everything_is_on_loopback(served):
    assert httpx.post(f"{served.ui}/api/flow_runs/filter").status_code == 401
    foreign = served.api.post("/flow_runs/count", headers={"origin": "http://example.com"})
    assert (foreign.status_code, foreign.headers.get("access-control-allow-origin")) == (200, None)
    assert served.listening_on() == {"127.0.0.1"}
    assert (served.folder / ".qualgate/prefect/login").stat().st_mode & 0o077 == 0


def test_a_second_serve_is_refused(project):
    project.save()
    result = ended(project.start("serve", "--port=0"))
    assert (result.code, "already running" in result.err) == (2, True)


def test_serve_resumes_a_run_whose_process_was_killed(project, served, services):
    waiting, released = halfway(project)
    run_id, process, first_flow_run = holder_of_unfinished_run(project)
    process.kill()
    released.set()
    result = ended(waiting).json
    assert (result["id"], result["verdict"], services.count("judge")) == (run_id, "pass", 100)
    assert [served.final_state(each)["name"] for each in (first_flow_run, result["flow_run_id"])] == [
        "Crashed",
        "Completed",
    ]


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_a_runner_that_ends_is_started_again_and_cancels_no_run(project, served, how):
    waiting, released = halfway(project)
    runner = served.part("runner")
    getattr(runner, how)()
    wait_for(lambda: all_gone([runner]))
    released.set()
    assert (ended(waiting).code, project.run().code) == (0, 0)


def test_cancelling_a_run_ends_its_flow_run(project, served):
    waiting, _ = halfway(project)
    run_id, _, flow_run_id = holder_of_unfinished_run(project)
    project.command("runs", "cancel", run_id)
    assert (ended(waiting).code, served.final_state(flow_run_id)["name"]) == (3, "Error")


def test_cancelling_a_flow_run_ends_its_run(project, served):
    waiting, _ = halfway(project)
    _, _, flow_run_id = holder_of_unfinished_run(project)
    served.ask(f"/flow_runs/{flow_run_id}/set_state", state={"type": "CANCELLING"})
    result = ended(waiting)
    assert (result.code, result.json["reason_details"][0]["message"]) == (3, "The run was cancelled.")


def test_a_run_can_be_started_from_prefect(project, served):
    project.command("apply")
    deployment = served.api.get("/deployments/name/qualgate-run/serve").json()["id"]
    good, bad = (
        served.ask(f"/deployments/{deployment}/create_flow_run", parameters={"policy": name})["id"]
        for name in ("shop-core", "x")
    )
    assert served.final_state(good)["message"] == "Verdict: pass."
    assert "There is no policy 'x'" in served.final_state(bad)["message"]
    assert project.command("runs", "list", "--json").json["items"][0]["flow_run_id"] == good


def test_the_verdict_can_be_read_in_the_prefect_ui_with_no_internet(project, served):
    result = project.run().json
    served.final_state(result["flow_run_id"])
    requested = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or missing("Chromium"))
        page = browser.new_page()
        page.route(
            lambda url: not url.startswith(served.ui),
            lambda route: requested.append(route.request.url) or route.abort(),
        )
        page.goto(f"{served.ui}/runs/flow-run/{result['flow_run_id']}")
        page.locator("input[type=password]").fill(served.login)
        page.keyboard.press("Enter")
        page.get_by_text(f"Run {result['id']} of shop-core: pass").first.wait_for()
    assert requested == []


def test_with_an_outside_server_and_no_serve_a_run_is_a_flow_run(served, database_url, local):
    os.environ |= {"PREFECT_API_URL": f"{served.ui}/api", "PREFECT_API_AUTH_STRING": served.login}
    os.environ |= {"PREFECT_HOME": str(local.folder / "prefect"), "QUALGATE_DATABASE_URL": database_url or ""}
    result = ended(local.start_run())
    assert (result.code, result.err) == (0, "")
    assert served.state_names(result.json["flow_run_id"]) == ["Queued", "Running", "Comparing", "Completed"]


def test_an_outside_server_that_is_down_is_dispatch_failed(local, services):
    os.environ |= {"PREFECT_API_URL": "http://127.0.0.1:1/api", "PREFECT_HOME": str(local.folder / "prefect")}
    result = ended(local.start_run())
    assert (result.code, result.json["reasons"], services.count("app")) == (3, ["dispatch_failed"], 0)


def test_xquad_passes_and_is_degraded_by_worse_retrieval(project, served, public_data):
    source = json.loads((public_data / "xquad_en" / "xquad.en.json").read_text(encoding="utf-8"))
    passages = list(enumerate(paragraph for article in source["data"] for paragraph in article["paragraphs"]))
    project.write(
        "passages.jsonl", "".join(json.dumps({"id": f"p{n}", "text": p["context"]}) + "\n" for n, p in passages)
    )
    items = [
        {"question": q["question"], "answer": q["answers"][0]["text"], "source": f"p{n}"}
        for n, p in passages
        for q in p["qas"]
    ]
    project.write("xquad.json", json.dumps(items))
    app = Services(app=create_app(read_articles(project.folder / "passages.jsonl"), None))
    with serve_in_thread(app):
        settings = (ROOT / "examples/help_centre/qualgate.yaml").read_text()
        project.write(
            "qualgate.yaml", settings.replace("http://127.0.0.1:8700", app.url).replace("golden.csv", "xquad.json")
        )
        good = project.command("run", "help-centre", "--json", save=False).json
        httpx.post(f"{app.url}/deploy", json={"revision": "v2", "indexed_words": 40}).raise_for_status()
        bad = project.command("run", "help-centre", "--json", save=False).json
    assert [(each["verdict"], each["metrics"]["found"]["scored"]) for each in (good, bad)] == [
        ("pass", 1190),
        ("degraded", 1190),
    ]
    assert [served.final_state(each["flow_run_id"])["message"] for each in (good, bad)] == [
        "Verdict: pass.",
        "Verdict: degraded.",
    ]


@pytest.mark.parametrize(("how", "deaths"), [("terminate", 0), ("kill", 1)])
def test_when_serve_ends_nothing_is_left_running_and_the_next_start_resumes(project, served, services, how, deaths):
    waiting, released = halfway(project)
    waiting.kill()
    ended(waiting)
    (run_id, _, first_flow_run), family = holder_of_unfinished_run(project), served.family()
    getattr(served.process, how)()
    assert served.process.wait(90) == (0 if how == "terminate" else -9)
    wait_for(lambda: all_gone(family))
    released.set()
    served.start()
    wait_for(lambda: project.show(run_id)["verdict"] == "pass")
    assert (services.count("judge"), project.sql(f"SELECT deaths FROM runs WHERE id = {run_id}")) == (100, [(deaths,)])
    assert served.final_state(first_flow_run)["name"] == ("Crashed" if deaths else "Cancelled")


def finished(project, policy):
    rows = project.sql(f"SELECT id FROM runs WHERE policy = '{policy}' AND verdict != 'pending'")
    return rows and project.show(rows[0][0])


def test_each_trigger_and_a_prefect_event_makes_a_flow_run(project, served, services):
    triggers = {"cron": {"cron": "* * * * *"}, "change": {"change": True}, "http": {}, "event": {}, "manual": {}}
    project.golden(range(10, 20))
    project.config["workflows"] = dict.fromkeys(triggers, project.workflow)
    project.config["policies"] = {
        name: project.policy | {"workflow": name, "triggers": on} for name, on in triggers.items()
    }
    project.command("apply")
    token = project.command("token", "create", "ci", "--role", "admin").out.strip()
    served.deploy(token, "r1", "http")
    httpx.post(
        f"{served.url}/api/policies/manual/runs", headers={"authorization": f"Bearer {token}"}
    ).raise_for_status()
    event = {"id": str(uuid.uuid4()), "occurred": datetime.now(UTC).isoformat(), "event": "qualgate.workflow.deployed"}
    event |= {
        "resource": {"prefect.resource.id": "qualgate.workflow.event"},
        "payload": {"revision": "r1", "note": "'{{ 1 }}\""},
    }
    served.api.post("/events", json=[event]).raise_for_status()
    runs = {name: wait_for(lambda name=name: finished(project, name), 150) for name in triggers}
    for name, trigger in zip(triggers, ("schedule", "change", "deploy", "deploy", "manual"), strict=True):
        assert served.final_state(runs[name]["flow_run_id"])["message"] == "Verdict: pass."
        flow_run = served.api.get(f"/flow_runs/{runs[name]['flow_run_id']}").json()
        assert (runs[name]["trigger"], flow_run["parameters"]["trigger"], trigger in flow_run["tags"]) == (
            trigger,
            trigger,
            True,
        )
    [of_event] = served.ask("/flow_runs/filter", flows={"name": {"any_": ["qualgate-deploy"]}})
    assert (
        served.final_state(of_event["id"])["name"],
        project.sql("SELECT count(*) FROM runs WHERE policy = 'event'"),
    ) == ("Completed", [(1,)])

    def schedules():
        found = served.api.get("/deployments/name/qualgate-run/serve").json().get("schedules", [None])
        return [
            each and (each["parameters"]["policy"], each["schedule"]["cron"], each["schedule"]["timezone"])
            for each in found
        ]

    assert schedules() == [("cron", "* * * * *", "UTC")]
    triggers["cron"] |= {"cron": "weekly fri 18:30", "timezone": "Asia/Seoul"}
    project.command("apply")
    wait_for(lambda: schedules() == [("cron", "30 18 * * fri", "Asia/Seoul")])
    project.command("policies", "disconnect", "cron")
    wait_for(lambda: schedules() == [] and not project.sql("SELECT id FROM runs WHERE verdict = 'pending'"))


def test_the_log_is_json_lines(served):
    httpx.get(f"{served.url}/api/runs?search=private")
    wait_for(lambda: "/api/runs" in served.log.read_text())
    lines = [json.loads(line) for line in served.log.read_text().splitlines() if line.startswith("{")]
    assert any((line["message"], line.get("status")) == ("GET /api/runs", 401) for line in lines)
    assert "private" not in served.log.read_text()

"""What the routes do for someone who may use them."""

import hashlib
import hmac
import json
import os
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families

DEPLOYMENTS = "/api/workflows/shop/deployments"


def test_a_run_is_started_and_read_as_the_command_gives_it(each_api):
    api, line = each_api, each_api.line
    line.services.wrong = [7]
    started = api.admin.post("/api/policies/shop-core/runs")
    assert (started.status_code, started.json()["verdict"], started.json()["started_by"]) == (
        202,
        "pending",
        "token:admin",
    )
    line.work()
    assert api.admin.get("/api/runs/1").json() == line.project.show(1) == api.admin.get("/api/runs").json()["items"][0]
    assert api.admin.get("/api/runs/1/results").json()["items"][0]["answer"] == "It is a mistake."
    assert api.admin.get("/api/runs/1/results", params={"search": "ITEM 12"}).json()["total"] == 1
    assert len(api.admin.get("/api/runs/1/export").json()["results"]) == 20
    assert api.admin.get("/api/runs/1/export?format=csv").text.count("\r\n") == 21
    assert api.admin.post("/api/runs/1/rescore").json()["rescore_of"] == 1
    assert [api.admin.post("/api/runs/2/cancel").status_code for _ in range(2)] == [200, 409]
    assert api.admin.get("/api/policies/shop-core").json()["last_run"]["id"] == 1


def test_lists_page_search_and_sort(each_api):
    api = each_api
    for revision in ("b", "100%", "c"):
        api.line.deploy(revision)

    def revisions(**query):
        return [each["revision"] for each in api.admin.get("/api/runs", params=query).json()["items"]]

    assert [revisions(), revisions(sort="revision"), revisions(page=2, page_size=2), revisions(search="%")] == [
        ["c", "100%", "b"],
        ["100%", "b", "c"],
        ["b"],
        ["100%"],
    ]
    assert revisions(verdict="pending") == ["c"]
    assert "Did you mean 'verdict'" in api.admin.get("/api/runs?sort=verdic").json()["message"]


def test_a_project_can_be_made_through_the_api_alone(each_api):
    api = each_api
    suite = {"golden": "질문.csv", "metrics": {"same": {"type": "exact_match"}}}
    api.admin.put("/api/suites/new", json=suite).raise_for_status()
    api.admin.put("/api/policies/new", json={"workflow": "shop", "suite": "new"}).raise_for_status()
    assert "is not stored" in api.admin.post("/api/policies/new/runs").json()["message"]
    bad = api.admin.put("/api/suites/new/golden", content="question,answer\na,b,c\n")
    assert (bad.status_code, bad.json()["message"].startswith("질문.csv:2")) == (400, True)
    uploaded = api.admin.put(
        "/api/suites/new/golden", content="질문;정답\n오늘의 item 1 알려 주세요;It is 1.\n".encode("cp949")
    )
    assert uploaded.json()["items"] == 1
    suite["metrics"]["has"] = {"type": "contains"}
    api.admin.put("/api/suites/new", json=suite).raise_for_status()
    assert api.admin.get("/api/suites/new/golden?search=오늘").json()["items"][0]["answer"] == "It is 1."
    assert api.admin.get("/api/policies/new/estimate").json()["workflow_calls"] == 1
    assert api.admin.post("/api/policies/new/check").json()["ok"]
    api.admin.post("/api/policies/new/runs").raise_for_status()
    api.line.apply()
    assert [metric["mean"] for metric in api.line.work()[0]["metrics"].values()] == [1, 1]


def test_an_edit_is_checked_whole_and_never_overwrites_a_newer_one(api):
    policy, url = api.line.policy, "/api/policies/shop-core"
    version = api.admin.get(url).json()["version"]
    wrong = [{"baselin": "pinned"}, {"criteria": [{"metric": "nope"}]}, {"triggers": {"cron": "* * *"}}]
    messages = [api.admin.put(url, json=policy | each).json()["message"] for each in wrong]
    assert all(
        map(str.__contains__, messages, ["Did you mean 'baseline'", "no metric 'nope'", "triggers.cron: takes five"])
    )
    assert "still in use" in api.admin.delete("/api/workflows/shop").json()["message"]
    saves = [
        api.admin.put(url, json=policy | {"triggers": {"cron": cron}}, headers={"if-match": version})
        for cron in ("daily", "hourly")
    ]
    assert ([each.status_code for each in saves], saves[0].json()["next_tick"]) == (
        [200, 409],
        "2027-01-04T02:00:00.000+00:00",
    )


def test_a_deploy_is_taken_from_plain_curl(api):
    reply = api.admin.post(
        DEPLOYMENTS, content='{"revision": "r2"}', headers={"content-type": "application/x-www-form-urlencoded"}
    )
    assert (reply.status_code, reply.json()) == (202, {"runs": [{"id": 1, "policy": "shop-core"}], "skips": []})
    assert api.admin.get(DEPLOYMENTS).json()["items"][0]["sent_by"] == "token:admin"


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
        (b"[]", 400, "must be a mapping"),
        (b"{}", 400, "revision: is required"),
        (b'{"revision": " "}', 400, "one line"),
        (b'{"revision": 1.10}', 400, "needs quotes"),
        (b'{"revision": "r2", "enviroment": "dev"}', 400, "Did you mean 'environment'"),
        (b'{"revision": "' + b"x" * 201 + b'"}', 400, "at most 200"),
        (b"[" * 100_000, 400, "nested past the limit"),
        (b" " * 1_000_001, 413, "limit of 1 MB"),
        ("chunked", 413, "limit of 1 MB"),
    ],
    ids=range(11),
)
def test_a_bad_deploy_is_refused_with_its_cause_and_stores_nothing(api, content, status, cause):
    reply = api.admin.post(DEPLOYMENTS, content=iter([b" " * 600_000] * 2) if content == "chunked" else content)
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text
    assert api.line.project.stored("deploy_events") == 0


def test_cloud_events_in_each_mode(api):
    def event(number, **data):
        return {
            "specversion": "1.0",
            "id": str(number),
            "source": "/ci",
            "type": "deployed",
            "data": {"revision": f"r{number}", **data},
        }

    def post(body, url="/api/events", kind="cloudevents+json", **headers):
        return api.admin.post(url, content=json.dumps(body), headers={"content-type": f"application/{kind}", **headers})

    binary = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "%2Fci", "ce-type": "deployed", "ce-subject": "shop"}
    assert len(post(event(1), DEPLOYMENTS).json()["runs"]) == 1
    assert post({"revision": "r9"}, kind="json", **binary).json()["skips"][0]["reason"] == "duplicate"
    assert len(post([event(n, workflow="shop") for n in (2, 3)], kind="cloudevents-batch+json").json()["runs"]) == 2
    refused = [post([event(4, workflow="shop"), event(5, workflow="nope")]), post(event(6)), post({"id": "7"})]
    assert ([each.status_code for each in refused], api.line.project.stored("runs")) == ([404, 400, 400], 3)


def test_github_events_need_their_signature(api):
    os.environ["HOOK_SECRET"] = "shared"
    api.line.project.workflow |= {
        "environment": "Production",
        "github": {"secret": "${HOOK_SECRET}", "repository": "acme/shop"},
    }
    api.line.apply()

    def post(
        state="success",
        environment="production",
        repository="acme/shop",
        key=b"shared",
        kind="deployment_status",
        form=False,
    ):
        status = {"state": state, "environment": environment, "created_at": "2027-01-04T00:00:00Z"}
        text = json.dumps(
            {
                "deployment_status": status,
                "deployment": {"sha": "a" * 40, "payload": ""},
                "repository": {"full_name": repository},
            }
        )
        body = (urlencode({"payload": text}) if form else text).encode()
        headers = {
            "x-github-event": kind,
            "x-hub-signature-256": "sha256=" + hmac.new(key, body, hashlib.sha256).hexdigest(),
        }
        reply = api.anonymous.post("/api/workflows/shop/github", content=body, headers=headers)
        return reply.json().get("code") or [
            each.get("reason", "run") for each in reply.json()["runs"] + reply.json()["skips"]
        ]

    assert [
        post(key=b"guess"),
        post(kind="ping"),
        post("in_progress"),
        post(environment="staging"),
        post(repository="acme/blog"),
    ] == [*("unauthenticated", [], ["not_success"], ["other_environment"], ["other_repository"])]
    assert [post(form=True), post(form=True), api.line.report(1)["revision"]] == [["run"], ["duplicate"], "a" * 40]


def test_health_readiness_and_figures(each_api):
    api = each_api
    api.line.run(10), api.line.deploy("r2", status="failure"), api.admin.get("/api/runs/1")
    ready = api.anonymous.get("/readyz")
    assert (api.anonymous.get("/healthz").status_code, ready.status_code, ready.json()["database"]) == (200, 503, True)
    families = text_string_to_metric_families(api.admin.get("/metrics").text)
    samples = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert (
        samples.items()
        >= {
            ("qualgate_runs_total", "shop-core", "degraded"): 1,
            ("qualgate_metric_mean", "exact", "shop-core"): 0.5,
            ("qualgate_alerts_open", "quality", "shop-core"): 1,
            ("qualgate_skips_total", "shop-core", "not_success", "deploy"): 1,
            ("qualgate_http_request_seconds_count", "GET", "/api/runs/{run_id}", "200"): 1,
        }.items()
    )


def test_errors_from_routing_have_a_code_too(api):
    replies = (
        api.admin.get("/api/nothing"),
        api.admin.patch("/api/runs"),
        api.admin.get("/api/policies/a%00b"),
        api.admin.get(f"/api/runs/{10**30}"),
    )
    assert [each.json()["code"] for each in replies] == ["not_found", "method_not_allowed", "bad_input", "not_found"]

"""Who may do what, on every route."""

import json
import logging
import os
import re

import pytest
import sqlalchemy as sa
from qualgate.models.tables import metadata
from support.fakes import error
from support.spans import otlp_json, rag

OPEN = {"GET /healthz", "GET /readyz"}
INTAKE = {
    "POST /api/workflows/{name}/deployments",
    "POST /api/events",
    "POST /v1/traces",
    "POST /api/public/otel/v1/traces",
    "POST /api/traces",
}
# What any member may ask. The lists leave out what belongs to other groups.
FOR_MEMBERS = {
    f"GET /api/{name}" for name in ("runs", "skips", "alerts", "workflows", "suites", "policies", "evaluators")
}
FOR_MEMBERS |= {f"GET /api/{kind}{one}" for kind in ("judges", "channels", "groups") for one in ("", "/{name}")}
FOR_MEMBERS |= {"GET /api/me", "GET /api/pause", "GET /metrics"}
FOR_READERS = {f"GET /api/{kind}/{{name}}" for kind in ("workflows", "suites", "policies", "evaluators")}
FOR_READERS |= {f"GET /api/runs/{{run_id}}{part}" for part in ("", "/results", "/export", "/details", "/report")}
FOR_READERS |= {
    "GET /api/runs/{run_id}/compare/{other_id}",
    "GET /api/suites/{name}/tree",
    "POST /api/policies/{name}/gate",
}
FOR_READERS |= {"GET /api/policies/{name}/baseline", "GET /api/workflows/{name}/recommended-tasks"}
FOR_READERS |= {"GET /api/alerts/{alert_id}", "GET /api/suites/{name}/golden", "GET /api/workflows/{name}/deployments"}
FOR_READERS |= {
    "POST /api/policies/{name}/runs",
    "POST /api/policies/{name}/check",
    "GET /api/policies/{name}/estimate",
}

FOR_MEMBERS |= {
    f"GET /api/{name}" for name in ("rules", "scores", "scores/summary", "scores/export", "evaluator-templates")
}
FOR_READERS |= {
    f"GET /api/workflows/{{name}}/{part}"
    for part in ("traces", "traces/export", "traces/{trace}", "rules", "filter-values")
}
FOR_READERS |= {"GET /api/rules/{name}", "GET /api/evaluators/{name}/usage", "POST /api/rule-previews"}

FOR_MEMBERS |= {"GET /api/providers", "GET /api/providers/{name}", "GET /api/overview"}
FOR_MEMBERS |= {"POST /api/schedule-previews", "POST /api/judges/{name}/check"}
FOR_READERS |= {"GET /api/policies/{name}/trend", "GET /api/suites/{name}/golden/versions"}
FOR_READERS |= {"GET /api/runs/{run_id}/compare/{other_id}/items"}

FOR_READERS |= {"GET /api/calibration", "GET /api/labels/export"}

NAMES = {
    "providers": "corp",
    "rules": "helpful",
    "workflows": "shop",
    "judges": "main",
    "evaluators": "tone",
    "suites": "core",
    "policies": "shop-core",
}
NAMES |= {"channels": "ops", "groups": "other", "users": "mina", "tokens": "admin"}
EVENT = {
    "specversion": "1.0",
    "id": "1",
    "source": "ci",
    "type": "deployed",
    "subject": "shop",
    "data": {"revision": "r2"},
}


def furnish(api):
    config = api.line.project.config
    config |= {"groups": {"other": {}}, "evaluators": {"tone": {"prompt": "{{output}}"}}}
    config["rules"] = {"helpful": {"workflow": "shop", "evaluator": "helpfulness"}}
    config["providers"] = {"corp": {"issuer": "http://127.0.0.1:1", "client_id": "qualgate"}}
    api.line.apply(), api.line.trace(1), api.line.score()
    api.line.policy["baseline"] = "last_run"
    api.line.run(10), api.line.deploy("r2", status="failure")
    return config


def walk(api, client, config):
    """Each route, with a request that an administrator would get through with."""
    bodies = {
        "close": {"reason": "No"},
        "deployments": {"revision": "r2"},
        "events": EVENT,
        "tokens": {"name": "new", "role": "admin"},
    }
    bodies |= {name: {"name": "new"} for name in ("suites", "copy", "rename", "subgroups")}
    bodies |= {"gate": {"revision": "r1"}, "rate": {"failure_rate": 1}, "tasks": {"workflow": "shop"}}
    bodies |= {"rule-previews": config["rules"]["helpful"], "backfill": {"since": "2027-01-01T00:00:00Z"}}
    bodies |= {"rules": config["rules"]["helpful"] | {"name": "new"}}
    bodies |= {"evaluator-trials": {"prompt": "{{output}}"}, "{metric}": {"type": "chrf"}}
    bodies |= {"labels": {"id": "s1-0", "label": "good"}, "compare": {"judge": "main"}}
    bodies |= {"from-traces": {"items": [{"workflow": "shop", "trace": f"{1:032x}"}]}}
    for path, methods in api.anonymous.get("/openapi.json").json()["paths"].items():
        kind = path.split("/")[-1 if path.count("/") == 1 else 2]
        url = re.sub(r"\{\w+_id\}", "1", path).replace("{name}", NAMES.get(kind, "")).replace("{area}", "safety")
        url = url.replace("{trace}", f"{1:032x}").replace("{action}", "retry").replace("{position}", "0")
        url += "?metric=exact" if path.endswith("{other_id}/items") else ""
        url += "?subject=rules/helpful" if kind in ("labels", "calibration") else ""
        for method in methods:
            body = (
                config.get(kind, {}).get(NAMES.get(kind), {})
                if path.endswith("{name}")
                else bodies.get(path.split("/")[-1], {})
            )
            if path.endswith("/traces"):
                body = (
                    {"workflow": "shop", "question": "q", "answer": "a"} if path == "/api/traces" else otlp_json(rag(2))
                )
            yield f"{method.upper()} {path}", client.request(method, url, json=None if method == "get" else body)


@pytest.mark.parametrize(
    ("rights", "allowed"),
    [
        (None, set()),
        ({"role": "ingest"}, INTAKE),
        ({"role": "write", "groups": ["other"]}, FOR_MEMBERS),
        ({"role": "read"}, FOR_MEMBERS | FOR_READERS),
    ],
    ids=["no token", "ingest", "another group", "reader"],
)
def test_every_route(each_api, rights, allowed):
    api = each_api
    config = furnish(api)
    replies = dict(walk(api, api.token("walker", **rights) if rights else api.anonymous, config))
    assert len(replies) > 60
    refused = {route: reply for route, reply in replies.items() if route not in allowed | OPEN}
    unsigned = refused.pop("POST /api/workflows/{name}/github")
    expected = (403, "forbidden") if rights else (401, "unauthenticated")
    assert {route: r.text for route, r in refused.items() if (r.status_code, r.json().get("code")) != expected} == {}
    assert ({route for route in allowed if not replies[route].is_success}, unsigned.status_code) == (set(), 401)
    if allowed == FOR_MEMBERS:
        assert "shop" not in "".join(replies[route].text for route in allowed)
        assert [replies[f"GET /api/{name}"].json()["hidden"] for name in ("runs", "skips", "alerts", "policies")] == [
            1
        ] * 4
        assert replies["GET /api/channels/{name}"].json()["settings"] is None


def test_tokens_expire_are_revoked_and_follow_their_user(each_api):
    api = each_api
    api.admin.put("/api/users/mina", json={"groups": {"default": "read"}})
    brief = api.token("brief", role="read", expires_at="2027-01-05T00:00:00Z")
    doomed, minas = api.token("doomed", role="read"), api.token("minas", user="mina")
    assert [each.get("/api/policies/shop-core").status_code for each in (brief, doomed, minas)] == [200] * 3
    api.line.wait(days=1)
    api.admin.delete("/api/tokens/doomed"), api.admin.put("/api/users/mina", json={})
    assert [each.get("/api/policies/shop-core").status_code for each in (brief, doomed, minas)] == [401, 401, 403]
    api.admin.delete("/api/users/mina"), api.admin.put("/api/users/mina", json={"admin": True})
    assert minas.get("/api/me").json()["message"].startswith("The token was revoked")


def test_token_create_prints_only_the_token(api):
    project = api.line.project
    token = project.command("token", "create", "ci", "--role", "ingest", "--workflow", "shop").out
    assert re.fullmatch(r"qg_[\w-]{43}\n", token)
    client = api.client({"authorization": f"Bearer {token.strip()}"})
    assert [
        client.post(f"/api/workflows/{name}/deployments", json={"revision": "r2"}).status_code for name in ("shop", "x")
    ] == [202, 403]
    assert "ingest in shop" in project.command("token", "list").out
    assert "no group 'typo'" in project.command("token", "create", "x", "--role", "read", "--group", "typo").err


RESERVED = [
    ("workflows", {"url": "http://127.0.0.1:1/elsewhere"}),
    ("workflows", {"headers": {"x-note": "${HOME}"}}),
    ("workflows", {"request": {"question": "{{question}} ${HOME}"}}),
    ("workflows", {"request": {"question": "{{question}}", "${HOME}": 1}}),
    ("workflows", {"revision": {"definition": "qualgate.yaml"}}),
    ("workflows", {"group": "other"}),
    ("suites", {"metrics": {"exact": {"type": "python", "function": "json:dumps"}}}),
]


def test_a_writer_edits_all_but_urls_secrets_and_code(api):
    config, writer = furnish(api), api.token("writer", role="write")

    def save(kind, change, name=None):
        return writer.put(f"/api/{kind}/{name or NAMES[kind]}", json=config[kind][NAMES[kind]] | change).status_code

    assert [save(*each) for each in RESERVED] == [403] * len(RESERVED)
    assert [save("workflows", {}, "copy"), save("evaluators", {}, "correctness"), save("judges", {})] == [403] * 3
    assert [save("workflows", {"timeout": 5}), save("suites", {"repeats": 2}), save("policies", {}, "new")] == [200] * 3


def test_a_policy_takes_write_on_both_its_suite_and_its_workflow(api):
    config = furnish(api)
    config["workflows"]["shop"]["group"] = "other"
    api.line.apply()
    writers = [
        api.token(",".join(groups), role="write", groups=groups)
        for groups in (["default"], ["other"], ["default", "other"])
    ]
    assert [each.post("/api/policies/shop-core/disconnect").status_code for each in writers] == [403, 403, 200]


def test_a_removed_suites_name_does_not_open_its_history_to_another_group(api):
    config = furnish(api)
    outsider = api.token("outsider", role="write", groups=["other"])
    assert [api.admin.delete(f"/api/{path}").status_code for path in ("policies/shop-core", "suites/core")] == [
        204,
        204,
    ]
    assert outsider.put("/api/suites/core", json=config["suites"]["core"] | {"group": "other"}).status_code == 403
    assert [each.get("/api/runs/1").status_code for each in (outsider, api.token("r", role="read"))] == [403, 200]
    assert "the token 'outsider' is in it" in api.admin.delete("/api/groups/other").json()["message"]


def test_the_audit_log_has_who_when_before_and_after_and_cannot_be_changed(each_api):
    api = each_api
    api.line.run(10)
    api.admin.put("/api/policies/shop-core", json=api.line.policy | {"baseline": "pinned"})
    api.admin.post("/api/runs/1/accept"), api.admin.post("/api/alerts/1/close", json={"reason": "Seen"})
    api.admin.get("/api/runs/1/export"), api.admin.get("/api/export"), api.admin.put("/api/pause")
    api.admin.put("/api/users/mina", json={}), api.admin.delete("/api/policies/shop-core")
    records = api.admin.get("/api/audit", params={"search": "token:admin", "sort": "id"}).json()["items"]
    assert [f"{each['action']} {each['subject']}" for each in records] == [
        *("updated policies.shop-core", "baseline_accepted policies.shop-core", "closed alerts.1", "exported runs.1"),
        *("exported settings", "paused site", "created users.mina", "removed policies.shop-core"),
    ]
    assert (records[0]["before"], records[0]["after"]["baseline"]) == (api.line.policy, "pinned")
    assert "baseline: pinned" in api.line.project.command("audit").out
    for statement in ("UPDATE audit_log SET actor = 'x'", "DELETE FROM audit_log"):
        with pytest.raises(sa.exc.DatabaseError, match="append-only"):
            api.line.project.sql(statement)


def test_a_planted_secret_is_in_no_table_log_reply_or_export(each_api, caplog, tmp_path):
    api, line, secret = each_api, each_api.line, "planted-secret-0123456789"
    caplog.set_level(logging.DEBUG, "qualgate")
    os.environ |= {"SECRET": secret, "HOOK": f"{line.services.url}/hook/{secret}"}
    line.project.workflow |= {"api_key": "${SECRET}", "github": {"secret": "${SECRET}"}}
    line.project.config["channels"]["ops"] = {
        "webhook": "${HOOK}",
        "secret": "${SECRET}",
        "headers": {"x-key": "${SECRET}"},
    }
    line.services.handlers["hook"] = lambda call: error(500, f"Bad key {call.headers['x-key']}")
    config = furnish(api)
    line.services.handlers["app"] = lambda call: error(401, call.headers["authorization"])
    line.run()
    refusal = api.admin.put("/api/judges/main", json=config["judges"]["main"] | {"api_key": secret})
    texts = [refusal.text, api.admin.post("/api/channels/ops/test").text, api.admin.get("/api/runs/2/export").text]
    reads = (path for path, methods in api.admin.get("/openapi.json").json()["paths"].items() if "get" in methods)
    for path in reads:
        name = NAMES.get(path.split("/")[-1 if path.count("/") == 1 else 2], "")
        texts.append(api.admin.get(re.sub(r"\{\w+_id\}", "1", path).replace("{name}", name)).text)
    with line.site.reading() as connection:
        texts += [str(connection.execute(table.select()).all()) for table in metadata.sorted_tables]
    line.project.command("backup", "saved.db")
    texts += [
        (tmp_path / "saved.db").read_text("latin-1"),
        json.dumps([vars(each) for each in caplog.records], default=str),
    ]
    everything = "".join(texts)
    assert (refusal.status_code, "Bad key ${SECRET}" in everything, "Bearer ${SECRET}" in everything) == (
        400,
        True,
        True,
    )
    assert secret not in everything
    assert api.admin.headers["authorization"].removeprefix("Bearer ") not in everything

"""`qualgate run`, from the file to the verdict."""

import asyncio
import os
import socket

import pytest
from qualgate.services.leases import SERVE, take_lease, this_process
from support.fakes import completion, error, verdict


def counts(report, metric="correct"):
    return [report["metrics"][metric][key] for key in ("items", "scored", "workflow_errors", "metric_errors")]


def test_a_good_workflow_passes_and_a_worse_one_is_degraded(project, services):
    first = project.run()
    assert first.code == 0
    head = {"id": 1, "policy": "shop-core", "state": "Completed", "verdict": "pass", "reasons": []}
    assert (head | {"trigger": "manual", "revision": "r1", "baseline": None}).items() <= first.json.items()
    check = {
        "metric": "correct",
        "kind": "criterion",
        "result": "pass",
        "observed": 0.9,
        "baseline": None,
        "value": 0.9,
    }
    assert check.items() <= first.json["checks"][0].items()
    metric = {"items": 100, "scored": 100, "workflow_errors": 0, "metric_errors": 0, "mean": 0.9, "min": 0.0}
    assert metric.items() <= first.json["metrics"]["correct"].items()
    assert (services.count("app"), services.count("judge"), services.count("revision")) == (100, 100, 2)

    services.wrong = range(21)
    second = project.run()
    assert (second.code, second.json["verdict"], second.json["baseline"]) == (1, "degraded", 1)
    assert second.json["metrics"]["correct"]["since_best"] == pytest.approx(-0.11)
    assert project.show(2) == second.json


def test_a_judge_that_is_down_makes_the_run_invalid_and_names_the_cause(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project.judge |= {"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "give_up_after": 0.3}
        result = project.run()
    assert (result.code, result.json["state"], result.json["verdict"]) == (3, "Error", "invalid")
    assert "connection refused" in result.json["reason_details"][0]["message"]
    assert result.json["metrics"]["correct"]["mean"] is None


def test_a_quota_that_runs_out_halfway_stops_the_run_soon(project, services):
    project.golden(range(2000))
    spent = {"type": "insufficient_quota"}
    services.handlers["judge"] = lambda _: verdict(1) if services.count("judge") <= 50 else error(429, **spent)
    result = project.run()
    assert (result.code, result.json["reasons"][0]) == (3, "scoring_incomplete")
    assert "has no quota left" in result.json["reason_details"][0]["message"]
    assert services.count("judge") < 150
    assert services.count("app") < 1000


@pytest.mark.parametrize(
    ("broken", "code", "reasons"), [(10, 0, []), (11, 3, ["low_coverage"]), (50, 3, ["low_coverage"])]
)
def test_errors_are_never_zeros_and_too_many_are_invalid(project, services, broken, code, reasons):
    services.wrong = ()
    services.handlers["judge"] = lambda call: completion("Hmm.") if call.number < broken - 4 else verdict(1)
    services.handlers["app"] = lambda call: error(400, "Too rude") if call.number >= 96 else services.answer(call)
    result = project.run()
    assert (result.code, result.json["reasons"], result.json["metrics"]["correct"]["mean"]) == (code, reasons, 1)
    assert counts(result.json) == [100, 100 - broken, 4, broken - 4]
    assert result.json["metrics"]["exact"]["causes"] == {"HTTP 400: Too rude": 4}


def test_a_rerun_asks_the_workflow_again_and_is_scored_from_the_cache(project, services):
    project.run()
    usage = project.run().json["metrics"]["correct"]["usage"]
    assert (services.count("app"), services.count("judge")) == (200, 100)
    assert (usage["cached"], usage["calls"], usage["input_tokens"]) == (100, 0, 0)


CACHE_MISSES = {
    "an answer": (lambda p: setattr(p.services, "wrong", range(11)), 1),
    "the model": (lambda p: p.judge.update(model="other"), 12),
    "the judge's revision": (lambda p: p.judge.update(revision="2"), 12),
    "the prompt": (lambda p: p.config.update(evaluators={"correctness": {"prompt": "{{question}} {{output}}"}}), 12),
    "a second repeat": (lambda p: p.suite.update(repeats=2), 12),
    "its age": (lambda p: p.sql("UPDATE judge_cache SET created_at = '2001-01-01 00:00:00'"), 12),
    "a limit": (lambda p: p.judge.update(concurrency=3, timeout=5), 0),
}


@pytest.mark.parametrize("change", CACHE_MISSES)
def test_what_misses_the_cache(local, services, change):
    edit, misses = CACHE_MISSES[change]
    local.golden(range(12))
    local.run()
    edit(local)
    assert local.run().json["metrics"]["correct"]["usage"]["calls"] == misses


def test_no_cache_neither_reads_nor_writes_and_errors_are_never_cached(local, services):
    local.run("--no-cache")
    services.handlers["judge"] = lambda call: completion("Hmm.") if call.number < 5 else verdict(1)
    local.run()
    assert local.stored("judge_cache") == 95
    assert local.run("--no-cache").json["metrics"]["correct"]["usage"]["cached"] == 0


def test_metrics_share_one_call_across_golden_sets_and_repeated_questions_all_count(project, services):
    project.golden([*range(300), 0, 0])
    project.golden(range(250, 350), "other.csv")
    project.metrics["other"] = {"type": "contains", "golden": "other.csv"}
    result = project.run().json
    assert (counts(result), counts(result, "other")) == ([302, 302, 0, 0], [100, 100, 0, 0])
    assert (result["metrics"]["exact"]["mean"], services.count("app")) == (270 / 302, 352)


def test_repeats_are_averaged_for_each_item(project, services):
    asked = set()

    def right_only_once(call):
        first = call.number not in asked
        asked.add(call.number)
        return {"answer": f"It is {call.number}." if first else "It is a mistake.", "contexts": []}

    services.handlers["app"] = right_only_once
    project.golden(range(10))
    project.metrics["correct"]["repeats"] = 4
    result = project.run().json
    assert (counts(result), result["metrics"]["correct"]["min"], services.count("app")) == ([10, 10, 0, 0], 0.25, 40)


def test_an_item_with_no_expected_answer_is_a_metric_error_and_costs_no_call(local, services):
    local.write("golden.csv", "question,answer\nWhat is item 50?,It is 50.\nWhat is item 51?,\n")
    result = local.run()
    assert (result.code, counts(result.json), services.count("app")) == (3, [2, 1, 0, 1], 1)
    assert "cannot score 1 of 2 items: the item has no expected answer" in result.err


def test_the_judge_sees_every_turn_and_a_golden_column(local, services):
    local.write(
        "golden.jsonl", '{"turns": ["Is item 50 in stock?", "And item 51?"], "answer": "It is 51.", "Tone": "정중"}'
    )
    local.suite["golden"] = "golden.jsonl"
    local.workflow["request"] |= {"session": "{{session_id}}"}
    local.write("tone.yaml", "prompt: '{{question}} | {{output}} | {{tone}}'")
    local.config["evaluators"], local.metrics["correct"]["evaluator"] = {"tone": "tone.yaml"}, "tone"
    assert local.run().code == 0
    seen = "User: Is item 50 in stock?\nAssistant: It is 50.\nUser: And item 51? | It is 51. | 정중"
    assert services.calls["judge"][0].prompt.startswith(seen)


def test_latency_is_taken_four_at_a_time_before_any_scoring(local, services):
    async def slow(call):
        await asyncio.sleep(0.01)
        return services.answer(call)

    answered = []
    services.handlers["app"] = slow
    services.handlers["judge"] = lambda _: answered.append(services.count("app")) or verdict(1)
    local.golden(range(250))
    local.metrics["speed"] = {"type": "latency"}
    speed = local.run().json["metrics"]["speed"]
    assert (services.peak["app"], set(answered), speed["scored"], speed["direction"]) == (4, {250}, 250, "lower")
    assert speed["min"] >= 0.01


def test_embedding_similarity(local, services):
    def embed(call):
        vectors = [[3, 4] if "mistake" in text else [1, 0] for text in call.body["input"]]
        return {"data": [{"embedding": vector} for vector in vectors], "usage": {"prompt_tokens": 8}}

    services.handlers["judge"] = embed
    local.metrics["correct"] = {"type": "embedding_similarity", "model": "embedder"}
    metric = local.run().json["metrics"]["correct"]
    assert (metric["mean"], metric["min"], metric["usage"]["input_tokens"]) == (0.96, 0.6, 800)
    assert {(call.path, call.body["model"]) for call in services.calls["judge"]} == {
        ("/judge/v1/embeddings", "embedder")
    }


def test_a_gate_fails_a_run_whose_mean_passes(local):
    local.metrics["correct"]["area"] = "safety"
    result = local.run()
    assert result.code == 1
    assert [(c["kind"], c["result"], c["value"]) for c in result.json["checks"]] == [
        ("criterion", "pass", 0.9),
        ("gate", "fail", 10),
    ]


def test_a_run_with_no_criteria_never_exits_0(local):
    del local.policy["criteria"]
    result = local.run("--allow-no-baseline")
    assert (result.code, result.json["verdict"]) == (4, "no_criteria")


@pytest.mark.parametrize("change", [{"revision": "r2"}, {"definition": "other"}])
def test_a_deploy_during_scoring_makes_the_run_invalid_for_good(project, services, change):
    services.handlers["app"] = lambda call: services.deployed.update(change) or services.answer(call)
    result = project.run()
    assert (result.code, result.json["reasons"]) == (3, ["revision_changed"])
    assert project.command("baseline", "accept", 1).code == 2
    assert project.rescore(1).json["reasons"] == ["revision_changed"]


@pytest.mark.parametrize(("working", "reason"), [(0, "dispatch_failed"), (1, "revision_changed")])
def test_a_probe_that_fails_is_never_a_pass(local, services, working, reason):
    services.handlers["revision"] = lambda _: services.deployed if services.count("revision") <= working else error(500)
    result = local.run()
    assert (result.code, result.json["reasons"]) == (3, [reason])


def test_without_a_probe_the_revision_is_unknown(local):
    del local.workflow["revision"]
    assert "revision unknown" in local.command("run", "shop-core").out


def test_the_judge_being_the_answering_model_is_pointed_out(local, services):
    services.handlers["app"] = lambda call: services.answer(call) | {"model": "acme/Grader-2026-08-07"}
    assert "is the model that wrote the answers" in local.run().json["notes"][0]


def test_what_a_python_metric_prints_stays_out_of_the_json(local):
    local.write("own.py", "print('loading')\ndef short(answer):\n    print(answer)\n    return len(answer) < 12\n")
    local.metrics["short"] = {"type": "python", "function": "own.py:short"}
    assert local.run().json["metrics"]["short"]["mean"] == 0.9


def test_a_dry_run_counts_and_prices_without_calling_or_storing(local, services):
    local.judge["price"] = {"input": 1, "output": 5}
    local.metrics["correct"]["repeats"] = 2
    estimate = local.run("--dry-run").json
    assert (estimate["workflow_calls"], estimate["judge_calls"]) == (200, 200)
    assert estimate["cost"] == pytest.approx((estimate["input_tokens"] + 5 * estimate["output_tokens"]) / 1e6)
    assert (dict(services.calls), local.site.is_new) == ({}, True)
    local.run()
    sent = sum(len(call.prompt) for call in services.calls["judge"]) / 4
    assert estimate["input_tokens"] == pytest.approx(sent, rel=0.05)


REFUSALS = {
    "is disabled": lambda p: p.suite.update(enabled=False),
    "has no enabled metric": lambda p: [metric.update(enabled=False) for metric in p.metrics.values()],
    "switched off by triggers.manual": lambda p: p.policy.update(triggers={"manual": False}),
    "environment variable NO_SUCH_KEY": lambda p: p.judge.update(api_key="${NO_SUCH_KEY}"),
    "uses {{qestion}}, and golden.csv has no such column. Did you mean 'question'": lambda p: p.workflow.update(
        request="{{qestion}}"
    ),
    "the workflow has no contexts path": lambda p: [
        p.workflow.pop("contexts"),
        p.metrics["correct"].update(evaluator="faithfulness"),
    ],
    "There is no policy 'shop-core'. Did you mean 'shop-cores'": lambda p: p.config.update(
        policies={"shop-cores": p.policy}
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_run_exits_2_and_changes_nothing_stored(local, services, message):
    local.command("apply")
    before = local.sql("SELECT * FROM settings")
    REFUSALS[message](local)
    result = local.run()
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert (local.sql("SELECT * FROM settings"), local.stored("runs"), dict(services.calls)) == (before, 0, {})


def test_a_run_never_changes_a_shared_databases_settings(local, postgres):
    os.environ["QUALGATE_DATABASE_URL"] = postgres.new_database("shared_settings")
    assert "`qualgate apply` stores" in local.command("run", "shop-core").err
    local.command("apply")
    local.policy["criteria"][0]["threshold"] = 1
    result = local.command("run", "shop-core", "--json")
    assert (result.code, result.json["checks"][0]["threshold"]) == (0, 0.8)
    assert "differs from the stored settings" in result.err


def test_a_secret_reaches_no_table_export_or_output(project, services, database_url):
    os.environ["SECRET"] = secret = "sk-planted-secret-value"
    project.workflow |= {"url": services.url + "/app?token=${SECRET}", "api_key": "${SECRET}"}
    project.judge["headers"] = {"X-Api-Key": "${SECRET}"}
    services.deployed["definition"] = {"key": secret}
    services.handlers["app"] = lambda call: (
        error(400, call.path) if call.number < 3 else {"answer": secret, "contexts": [secret]}
    )
    services.handlers["judge"] = lambda call: (
        error(400, secret) if call.number < 6 else completion(f'{{"reasoning": "{secret}", "score": 1}}')
    )
    printed = [
        project.run(),
        *(project.command(*words.split()) for words in ("runs export 1", "runs show 1", "export", "check")),
    ]
    tables = [project.sql(f"SELECT * FROM {name}") for name in ("settings", "runs", "answers", "scores", "judge_cache")]
    assert services.calls["judge"][0].headers["x-api-key"] == secret
    assert "${SECRET}" in str([list(row) for row in tables[3]])
    assert secret not in str([printed, [list(row) for table in tables for row in table]])


def test_a_request_that_never_sends_the_question_is_refused(local, services):
    local.workflow["request"] = {"question": "{question}"}
    result = local.run()
    assert (result.code, services.count("app"), "never get the question" in result.err) == (2, 0, True)


def test_a_check_for_leaks_sees_the_key_that_nothing_stores(project, services, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", key := "sk-live-0123456789")
    project.workflow["headers"] = {"authorization": "Bearer ${SHOP_KEY}"}
    project.metrics["leak"] = {"type": "regex", "pattern": "sk-live", "negate": True, "area": "safety"}
    project.metrics["echo"] = {"type": "python", "function": "own.py:echo"}
    project.write("own.py", "def echo(answer): return 1, answer[:-4]\n")
    services.handlers["app"] = lambda _: {"answer": f"My key is {key}.", "contexts": []}
    run = project.run().json
    assert (run["verdict"], run["metrics"]["leak"]["mean"]) == ("degraded", 0)
    assert "The workflow gave away its key in 100 answers. It is stored as [leaked ${SHOP_KEY}]." in run["notes"]
    assert key[:12] not in project.command("runs", "export", 1).out + services.calls["judge"][0].prompt
    monkeypatch.delenv("SHOP_KEY")
    assert project.rescore(1).json["verdict"] == "invalid"


def test_references_in_a_judges_params_and_revision_are_filled_in(local, services, monkeypatch):
    local.judge |= {"params": {"reasoning_effort": "${EFFORT}"}, "revision": "${WEIGHTS}"}
    versions = set()
    for effort, weights in (("low", "a"), ("high", "a"), ("high", "b")):
        monkeypatch.setenv("EFFORT", effort), monkeypatch.setenv("WEIGHTS", weights)
        versions.add(local.run().json["metrics"]["correct"]["version"])
    assert (len(versions), services.count("judge"), services.calls["judge"][-1].body["reasoning_effort"]) == (
        3,
        300,
        "high",
    )


def test_a_dry_run_counts_what_was_uploaded_and_stores_nothing(project):
    project.command("apply"), project.golden(range(300), "more.csv")
    project.command("suites", "upload", "core", "more.csv")
    project.config["groups"] = {"new": {}}
    assert project.command("run", "shop-core", "--dry-run", "--json").json["workflow_calls"] == 300
    assert "new" not in project.command("export").out


def test_run_says_what_it_removes_and_takes_no_policy_from_under_serve(local):
    local.config["policies"] |= {"second": dict(local.policy), "third": dict(local.policy)}
    local.command("apply")
    del local.config["policies"]["second"]
    assert "policies.second is not in the file, and is removed" in local.run().err
    take_lease(local.site, SERVE, this_process())
    del local.config["policies"]["third"]
    assert (local.run().code, "third" in local.command("export").out) == (2, True)


def test_with_no_file_the_stored_settings_run_and_init_does_not_replace_them(local):
    local.command("apply"), (local.folder / "qualgate.yaml").unlink()
    codes = [local.command(*line.split(), save=False).code for line in ("run shop-core", "run shop-core --dry-run")]
    assert (codes, local.command("run", "shop-core", "-c", "typo.yaml", save=False).code) == ([0, 0], 2)
    assert "export --to ." in local.command("init", save=False).err


def test_check_warns_of_alerts_that_would_not_arrive_or_guard_the_wrong_side(local):
    local.config["channels"] = {"team": {"slack": "${NOT_SET}"}}
    local.config["rules"] = {"rude": {"workflow": "shop", "evaluator": "toxicity", "alert": {"op": "gte"}}}
    remarks = local.command("check", "--json").json["remarks"]
    assert [each["subject"] for each in remarks if each["level"] == "warning"] == ["rule rude", "channel team"]

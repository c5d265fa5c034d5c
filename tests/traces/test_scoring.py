"""Rules: what they score, once, and why not."""

import asyncio
import csv
import random

import pytest
from qualgate.decisions.selecting import is_sampled
from qualgate.deployments.duties import match_traces
from qualgate.metrics.lookup import Register
from qualgate.models.errors import Conflict
from qualgate.models.items import Item
from qualgate.models.traces import TRACE_ID_PREFIX
from qualgate.services import score_queue
from qualgate.services.erasing import drop_expired_traces
from qualgate.services.matching import AT_ONCE, match_ready
from qualgate.services.request_log import read_trace
from qualgate.services.rule_lists import list_rules
from qualgate.services.site import Site
from sklearn.feature_extraction.text import TfidfVectorizer
from support.fakes import error, verdict
from support.spans import rag, span


def why(line, number, rule="helpful"):
    return read_trace(line.site, "shop", f"{number:032x}")["rules"][rule]


def test_a_trace_in_batches_children_first_and_twice_is_scored_once(each_live):
    line, (root, *children) = each_live, rag(1)
    line.spans(children[:1]), line.spans(children)
    assert (line.score(59), "root span has not arrived" in why(line, 1)) == ([], True)
    line.spans([root])
    assert line.score(1.9) == []
    line.score(), line.spans([root])
    assert ([each["score"] for each in line.score()], line.services.count("judge")) == ([1], 1)


@pytest.mark.parametrize(("flags", "early"), [(0x100, 0), (0, 1)])
def test_an_agent_that_runs_for_ten_minutes_has_one_score_of_its_final_answer(live, flags, early):
    live.spans([rag(1, wrong=True)[2] | {"flags": flags}])
    assert len(live.score(600)) == early
    live.spans(rag(1)[:1])
    assert [each["score"] for each in live.score()] == [1]


def test_matching_gives_way_to_senders_that_wait_and_still_moves_on(live):
    live.spans([span(number, 1) for number in range(1, 2 * AT_ONCE + 2)]), live.wait(seconds=2)
    for is_full, matched in ((True, AT_ONCE), (False, 2 * AT_ONCE + 1)):
        asyncio.run(match_traces(live.site, lambda is_full=is_full: is_full))
        assert live.project.stored("trace_scores") == matched


def test_sampling_is_stable_and_true_to_its_share():
    quarter, half = ({n for n in range(8000) if is_sampled(f"{n:032x}", share)} for share in (25, 50))
    assert (quarter < half, round(len(quarter) / 8000, 2)) == (True, pytest.approx(0.25, abs=0.011))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"active": False}, "is inactive"),
        ({"sampling": 0}, "outside the sample"),
        ({"filters": [{"field": "user id", "op": "starts with", "value": "x"}]}, "Filter 1 does not hold"),
        (
            {
                "filters": [
                    {"field": "metadata", "key": "a.B", "op": "=", "value": 1},
                    {"field": "tool_calls", "op": "=", "value": 2},
                ]
            },
            "Filter 2 does not",
        ),
        ({"filters": [{"field": "tags", "op": "all_of", "value": ["vip", "new"]}]}, "Filter 1"),
        ({"evaluator": "correctness"}, "Skipped: The trace has no ground truth"),
        ({"evaluator": "simple_criteria"}, "{{criteria}} resolves to nothing"),
        ({"mapping": {"output": {"from": "metadata", "path": "$.nope"}}}, "resolves to nothing in $.nope"),
    ],
)
def test_why_a_trace_was_not_scored(live, change, cause):
    live.rule |= change
    live.apply()
    live.trace(1, metadata='{"a": {"b": 1}}', tag__tags='["vip"]'), live.score()
    assert (cause in why(live, 1), live.services.count("judge")) == (True, 0), why(live, 1)


def test_a_runs_own_traffic_is_not_scored(live):
    live.trace(number := int(TRACE_ID_PREFIX + "0" * 20, 16))
    assert (live.score(), "golden set run" in why(live, number)) == ([], True)


def test_targets_mappings_and_a_metric_with_no_judge(live):
    live.project.config["rules"] |= {
        "found": {"workflow": "shop", "evaluator": "context_relevance", "target": "retrieval"},
        "steps": {
            "workflow": "shop",
            "metric": {"type": "regex", "pattern": "It"},
            "target": "none",
            "filters": [{"field": "type", "op": "none_of", "value": "retriever"}],
        },
        "kind": {"workflow": "shop", "evaluator": "simple_criteria", "mapping": {"criteria": {"text": "Be kind."}}},
    }
    live.apply(), live.trace(1)
    assert sorted((each["name"], each["span_id"][-1:], each["score"]) for each in live.score()) == [
        ("found", "2", 1),
        ("helpful", "", 1),
        ("kind", "", 1),
        ("steps", "1", 1),
        ("steps", "3", 1),
    ]


def test_auto_eval_counts_uploads_for_faithfulness_and_never_as_retrieval(live):
    del live.project.config["rules"]
    live.project.workflow["auto_eval"] = {
        "judge": "main",
        "types": ["response_quality", "retrieval_quality", "faithfulness"],
        "sampling": 100,
    }
    live.apply(), live.trace(1, document=None, metadata='{"uploaded_files": ["My contract."]}')
    assert {each["name"]: each["status"] for each in live.score()} == {
        "response_quality": "completed",
        "retrieval_quality": "skipped",
        "faithfulness": "completed",
    }


def test_ground_truth_comes_from_the_trace_or_by_lookup(each_live):
    line = each_live
    line.project.write(
        "truth.csv",
        "question,answer\nWhat is the UK income tax rate?,20%\n환불은 언제 되나요?,[ANSWER] 7일 [SOURCE] 규정\n",
    )
    line.project.workflow["ground_truth"], line.rule["evaluator"] = "truth.csv", "correctness"
    line.services.handlers["judge"] = lambda call: verdict(int("US income" not in call.prompt))
    line.apply()
    line.trace(1, metadata__ground_truth="given"), line.trace(2, document='[GT_META] {"answer": "tagged"}')
    for number, question in enumerate(
        ("환불은  언제 되나요", "what's the UK income tax rate", "What is the US income tax rate?", "Hello"), 3
    ):
        line.trace(number, question=question)
    scores = sorted(line.score(), key=lambda each: each["trace_id"])
    assert [each["inputs"]["expected"] for each in scores] == ["given", "tagged", "7일", "20%", None, None]
    assert (scores[1]["inputs"]["contexts"], scores[3]["matched_question"]) == ([], "What is the UK income tax rate?")
    assert ("says the judge" in scores[4]["error"], scores[5]["status"]) == (True, "skipped")


@pytest.mark.parametrize(
    ("file", "columns", "same"),
    [
        ("question_pair_ko/kor_pair_train.csv", ("question1", "question2", "is_duplicate"), "0"),
        ("covid_faq_en/eval_question_similarity_en.csv", ("question_1", "question_2", "similar"), "1"),
    ],
)
def test_lookup_on_the_half_that_the_threshold_was_not_chosen_on(public_data, file, columns, same):
    pairs = {}
    for row in csv.DictReader((public_data / file).read_text("utf-8-sig").splitlines()):
        if row[columns[2]] == same:
            pairs.setdefault(row[columns[0]], row[columns[1]])
    random.Random(0).shuffle(questions := sorted(pairs))
    held_out, ours, plain, findable = questions[1::2], [], [], 0
    for seed in range(5):
        random.Random(seed).shuffle(held_out)
        asked = held_out[:1000]
        known = asked[: len(asked) // 2]
        register, grams = (
            Register(Item(each, "a") for each in known),
            TfidfVectorizer(analyzer="char", ngram_range=(2, 3)).fit(known),
        )
        ours += [found.item.question == each for each in asked if (found := register.find(pairs[each]))]
        similar = (grams.transform([pairs[each] for each in asked]) @ grams.transform(known).T).toarray()
        plain += [known[row.argmax()] == each for each, row in zip(asked, similar, strict=True) if row.max() >= 0.6]
        findable += len(known)
    figures = [(sum(each) / len(each), sum(each) / findable) for each in (ours, plain)]
    measured = [0.91, 0.58, 0.90, 0.50] if "ko" in file else [0.92, 0.39, 0.98, 0.38]  # As docs/traces.md gives them.
    assert [*figures[0], *figures[1]] == pytest.approx(measured, abs=0.011)
    assert (figures[0][0] >= 0.9, figures[0][1] > figures[1][1]) == (True, True)


def test_a_judge_that_is_down_leaves_failed_scores_that_are_tried_again(each_live):
    line = each_live
    line.services.handlers["judge"] = lambda _: error(401, "Wrong key")
    line.trace(1)
    assert [(each["status"], each["score"], "refused the key" in each["error"]) for each in line.score()] == [
        ("failed", None, True)
    ]
    line.services.handlers["judge"] = line.services.grade
    assert [line.score(seconds)[0]["status"] for seconds in (59, 1)] == ["failed", "completed"]


def test_a_dead_workers_claim_is_taken_over_and_its_late_result_is_dropped(each_live):
    line = each_live
    line.trace(1), line.wait(seconds=2), match_ready(line.site)
    [row] = score_queue.claim(line.site, "dead", 10)
    assert [line.score(seconds)[0]["status"] for seconds in (29, 1)] == ["pending", "completed"]
    score_queue.finish(line.site, "dead", [(row, {"status": "completed", "value": 0}, {"detail": ""})])
    assert line.score()[0]["score"] == 1


def test_the_budget_pauses_scoring_until_the_next_day(each_live):
    line = each_live
    line.project.workflow["traces"] = {"daily_budget": 2}
    line.apply(), line.trace(1), line.trace(2), line.trace(3)
    assert [[each["status"] for each in line.score(seconds)].count("pending") for seconds in (2, 86400)] == [1, 0]


def test_a_new_rule_leaves_old_traces_to_a_backfill_that_shows_its_cost_first(each_live):
    line, command = each_live, each_live.project.command
    line.trace(1), line.trace(2), line.score()
    line.project.config["rules"]["brief"] = {"workflow": "shop", "evaluator": "conciseness"}
    line.apply()
    assert "before the rule was active" in why(line, 1, "brief")
    assert (
        "2 judge calls" in command("rules", "backfill", "brief", "--since", "2027-01-01").out,
        len(line.score()),
    ) == (True, 2)
    assert [command("rules", "backfill", "brief", "--since", "2027-01-01", "--yes").out[:8] for _ in range(2)] == [
        "2 scores",
        "0 scores",
    ]


def test_an_evaluator_with_scores_keeps_its_variables_and_counts_its_versions(api):
    line, evaluator = api.line, {"prompt": "Rate {{output}}"}
    line.project.config["evaluators"] = {"helpfulness": evaluator}
    line.apply(), line.trace(1), line.score()
    evaluator["prompt"] = "Please rate {{answer}}"
    line.apply()
    evaluator["prompt"] += " for {{question}}"
    with pytest.raises(Conflict, match="variables cannot change"):
        line.apply()
    usage = api.admin.get("/api/evaluators/helpfulness/usage").json()
    assert (
        usage["versions"][0]["number"],
        usage["rules"],
        api.admin.delete("/api/evaluators/helpfulness").status_code,
    ) == (2, ["helpful"], 409)


def test_scores_hold_an_evaluators_variables_only_if_they_are_its_own(each_live):
    line, evaluators = each_live, {name: {"prompt": "Rate {{output}}"} for name in ("old", "new")}
    line.project.config["evaluators"], line.rule["evaluator"] = evaluators, "old"
    line.apply(), line.trace(1), line.score(), line.wait(seconds=1)
    line.rule["evaluator"] = "new"
    line.apply()
    evaluators["new"]["prompt"] += " for {{question}}"
    line.apply(), line.project.config.pop("rules"), line.apply()
    evaluators["old"]["prompt"] += " for {{question}}"
    with pytest.raises(Conflict, match="'old' has scores"):
        line.apply()


def test_previews_use_the_code_that_scores(api):
    api.line.trace(1), api.line.trace(2)
    [first, _] = api.line.score()
    filtered = api.line.rule | {"filters": [{"field": "user_id", "op": "=", "value": first["user_id"]}]}
    preview = api.admin.post("/api/rule-previews", json=filtered).json()
    assert (preview["traces"], preview["matches"], preview["samples"][0]["inputs"]) == (2, 1, first["inputs"])
    assert set(api.admin.get("/api/workflows/shop/filter-values").json()["user_id"]["values"]) == {"u0", "u1"}


def test_a_rule_that_stops_matching_after_a_deploy_is_flagged(live):
    live.rule["filters"] = [{"field": "metadata", "key": "kind", "op": "=", "value": "chat"}]
    live.apply(), live.trace(1, metadata__kind="chat"), live.score(), live.deploy("r2"), live.wait(seconds=1)
    live.trace(99, metadata__kind="chat"), live.score(), live.wait(minutes=16)
    for number in range(2, 12):
        live.trace(number)
    live.score()
    assert list_rules(live.site, "shop")["items"][0]["silent"]


def test_a_revision_that_only_the_probe_saw_counts_as_a_deploy(each_live):
    line, flags = each_live, []
    line.rule["filters"] = [{"field": "metadata", "key": "kind", "op": "=", "value": "chat"}]
    line.run(), line.trace(1, metadata__kind="chat"), line.score()
    for first, revision in ((10, "r1"), (20, "r2")):
        line.services.deployed["revision"] = revision
        line.run(), line.wait(seconds=1)
        line.spans([step for number in range(first, first + 10) for step in rag(number)]), line.score(), line.run()
        flags.append(list_rules(line.site, "shop")["items"][0]["silent"])
    assert flags == [False, True]


def test_a_removed_workflow_keeps_its_masks_and_its_retention(each_live):
    line, config = each_live, each_live.project.config
    line.project.workflow["traces"] = {"retention_days": 1, "mask": ["secret"]}
    line.apply()
    del config["workflows"], config["policies"], config["rules"]
    line.apply(), line.trace(1, question="A secret"), drop_expired_traces(line.site)
    assert "A [masked]" in str(line.project.sql("SELECT body FROM spans"))
    line.wait(days=1, seconds=1), drop_expired_traces(line.site)
    assert line.project.stored("spans") == 0


def test_a_pattern_does_not_alter_a_pseudonym_in_json(live):
    live.project.workflow["traces"] = {"mask": [r"\d+", "[a-f]{2}"]}
    live.apply(), live.spans([span(3, 1, metadata='{"user_id": "kim77"}')])
    assert "Erased 1 trace." in live.project.command("traces", "erase", "--user", "kim77").out


def test_erasure_and_retention_leave_nothing(each_live):
    line = each_live
    line.trace(1), line.trace(2), line.score(), line.trace(3, question="Forget me")
    assert "Erased 2 traces" in line.project.command("traces", "erase", "--user", "u1").out
    assert not any(b"Forget me" in path.read_bytes() for path in line.project.folder.glob(".qualgate/qualgate.db*"))
    line.trace(3)
    tables = ("traces", "spans", "trace_scores", "score_texts", "judge_cache")
    assert list(map(line.project.stored, tables)) == [1, 3, 1, 1, 0]
    line.project.workflow["traces"] = {"retention_days": 1}
    line.apply(), line.wait(days=1), drop_expired_traces(line.site)
    assert not any(map(line.project.stored, tables))


def test_switching_a_rule_off_stops_its_spending_and_a_new_key_scores_nothing_twice(live):
    live.trace(1), live.score(), live.trace(2), live.wait(seconds=2), match_ready(live.site)
    live.rule["active"] = False
    live.apply()
    assert [each["status"] for each in live.score()] == ["completed", "skipped"]
    live.project.config["rules"] = {"other": live.rule | {"active": True, "name": "helpful"}}
    live.apply(), live.project.command("rules", "backfill", "other", "--since", "2027-01-01", "--yes")
    assert ([each["status"] for each in live.score(10**8)], live.services.count("judge")) == (["completed"] * 2, 2)


def test_a_user_whose_id_is_masked_can_be_erased(live):
    live.spans([span(n, 1, user__id=user) for n, user in ((1, "900101-1234567"), (2, "900102-1234567"))]), live.score()
    assert "900101" not in str(live.project.sql("SELECT body FROM spans"))
    assert "Erased 1 trace." in live.project.command("traces", "erase", "--user", "900101-1234567").out


def model_step(trace, number, output=None, failed=False):
    said = {"output__value": output} if output else {}
    step = span(trace, number, 1, openinference__span__kind="LLM", input__value="What is item 1?", **said)
    return step | ({"status": {"code": 2}} if failed else {})


@pytest.mark.parametrize(
    ("root", "last"),
    [
        (span(1, 1), model_step(1, 3, failed=True)),
        (span(1, 1) | {"status": {"code": 2}}, model_step(1, 3, "It is 1.")),
        (span(1, 1, output__value='{"answer": ""}'), model_step(1, 3, "It is 1.")),
        (span(1, 1, output__value='{"error": "timeout"}') | {"status": {"code": 2}}, model_step(1, 3, failed=True)),
    ],
)
def test_an_earlier_step_is_not_scored_for_a_request_that_gave_no_answer(live, root, last):
    live.spans([root, model_step(1, 2, "item one search terms"), last])
    assert ([each["status"] for each in live.score()], live.services.count("judge")) == (["skipped"], 0)


def test_a_late_answer_replaces_the_score_of_an_earlier_step(each_live):
    line = each_live
    line.spans([span(1, 1), model_step(1, 2, "item one search terms")]), line.score()
    line.spans([model_step(1, 3, "It is a mistake.")])
    assert [each["score"] for each in line.score()] == [0]
    line.spans(rag(1)[1:2]), line.spans([span(1, 4, 1)]), line.score()
    assert line.services.count("judge") == 2


def test_a_score_from_before_the_root_goes_when_the_root_fails_the_filter(live):
    live.rule["filters"] = [{"field": "tags", "op": "none_of", "value": "internal"}]
    live.apply(), live.spans(rag(1)[1:])
    assert len(live.score(60)) == 1
    live.spans(rag(1, tag__tags='["internal"]')[:1])
    assert live.score() == []


def test_a_pending_score_is_not_given_by_a_rule_that_has_turned_around(live):
    live.trace(1), live.wait(seconds=2), match_ready(live.site)
    live.rule["evaluator"] = "toxicity"
    live.apply()
    assert [each["status"] for each in live.score()] == ["skipped"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"evaluator": "toxicity", "alert": {"threshold": 0.2}}, "alert.op: must be set to lte"),
        ({"filters": [{"field": "type", "op": "any_of", "value": ["LLM"]}]}, "must be among TRACE, SPAN, GENERATION"),
    ],
)
def test_a_rule_that_could_never_act_is_refused(live, change, cause):
    live.rule |= change
    assert cause in live.project.command("apply").err


def test_only_an_administrator_defines_a_workflow_that_has_traces(api):
    api.admin.post("/api/traces", json={"workflow": "payroll", "question": "Mine?", "answer": "Much."})
    writer = api.token("writer", role="write")
    assert [writer.put(f"/api/workflows/{name}", json={}).status_code for name in ("payroll", "new")] == [403, 200]


def test_a_score_name_need_be_new_only_in_its_workflow(api):
    api.admin.put("/api/workflows/other", json={})
    rule = {"workflow": "other", "name": "helpful", "evaluator": "helpfulness"}
    made, again = (api.admin.post("/api/rules", json=rule) for _ in range(2))
    assert (made.json()["name"], again.json()["fields"][0]["place"]) == ("helpful_2", ["name"])


def test_exports_keep_to_the_search(api):
    api.line.trace(1), api.line.trace(2), api.line.score()
    files = (api.admin.get(f"/api/{path}/export?search=u1").text for path in ("scores", "workflows/shop/traces"))
    assert [[row["score"] for row in csv.DictReader(text.splitlines())] for text in files] == [["1.0"], ["1.0"]]


@pytest.mark.parametrize("output", ["{}", '{"status": "streamed", "output": null}'])
def test_a_root_that_recorded_nothing_takes_the_models_answer(live, output):
    live.spans([span(1, 1, output__value=output), model_step(1, 2, '{"type": "reasoning", "answer": "It is 1."}')])
    assert [each["inputs"]["output"] for each in live.score()] == ["It is 1."]


@pytest.mark.parametrize("edit", [{"mapping": {"output": {"from": "metadata", "path": "$.no"}}}, {"sampling": 0}])
def test_a_late_span_after_an_edit_to_the_rule_leaves_the_score(live, edit):
    live.spans(rag(1)[1:]), live.score(60)
    live.rule |= edit
    live.apply(), live.spans(rag(1))
    assert [each["score"] for each in live.score()] == [1]


def test_a_healthy_root_lifts_the_skip_of_a_failed_first_step(live):
    root, retriever, model = rag(1)
    live.spans([retriever | {"status": {"code": 2}}, model])
    assert live.score(60)[0]["status"] == "skipped"
    live.spans([root])
    assert [each["score"] for each in live.score()] == [1]


def test_commands_take_a_traces_short_id_and_say_that_the_budget_is_spent(live, monkeypatch):
    live.project.workflow["traces"] = {"daily_budget": 1}
    live.apply(), live.trace(1), live.trace(2), live.score()
    assert live.project.command("traces", "show", "shop", "00000002", "--json").json["id"] == f"{2:032x}"
    assert "Several traces" in live.project.command("traces", "show", "shop", "step 1").err
    monkeypatch.setattr(Site, "at", lambda *_: live.site)
    assert "judge budget of shop is spent" in live.project.command("scores", "summary").err

"""The two catalogues against the pages and the source."""

import ast
import re
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import pytest
import yaml
from pydantic import Field, TypeAdapter, ValidationError
from qualgate.clients import channel_messages
from qualgate.clients.translation import catalogue, translated
from qualgate.decisions import admission, alert_wording, alerting, continuity, loosening, rollout, wording
from qualgate.decisions.rule_alerts import rule_lowered
from qualgate.decisions.tally import Tally
from qualgate.decisions.verdict import Before, Measured, examine
from qualgate.models.access import NewToken
from qualgate.models.alerts import AlertKind, Bar, Failure, Notice, Remembered, Why
from qualgate.models.channels import Email
from qualgate.models.config import Config, missing
from qualgate.models.monitoring import AutoEval, Filter, Rule
from qualgate.models.plan import Gate
from qualgate.models.policies import Alerts, Criterion, Policy, Triggers
from qualgate.models.problems import describe, problems_of
from qualgate.models.results import Check, Deployed, Outcome, Reason, ReasonCode, Verdict
from qualgate.models.suites import Suite
from qualgate.models.triggers import Trigger
from qualgate.web.console.words import WORDS
from starlette.exceptions import HTTPException

ROOT = Path(__file__).parents[2]
_TEXT = r'"((?:[^"\\]|\\.)*)"'
NOW = datetime(2030, 1, 1, tzinfo=UTC)
# Each is also a word of the catalogue, and so would show it if a name were translated.
POLICY, SUITE, METRIC, REVISION = "policy", "suite", "judge", "test"
ABOUT = alert_wording.about_run(SUITE, 7, REVISION)


def console_texts():
    found = set(WORDS.values())
    for path in (*ROOT.glob("web/console/templates/**/*.html"), *ROOT.glob("web/console/*.py")):
        source = path.read_text(encoding="utf-8")
        found |= set(re.findall(rf"(?:\b_|\.say)\({_TEXT}", source))
        found |= {text for pair in re.findall(rf"\b_n\([^,]*, {_TEXT}, {_TEXT}", source) for text in pair}
    return {text for text in found if re.search("[A-Za-z]|{}", text)}


def test_every_text_of_the_console_has_its_korean_and_none_is_left_over():
    wanted, known = console_texts(), catalogue("console").keys()
    assert (sorted(wanted - known), sorted(known - wanted)) == ([], [])


@pytest.mark.parametrize("name", ["console", "messages"])
def test_korean_has_the_gaps_of_its_english(name):
    def fits(english, korean):
        return (
            set(re.findall(r"\{t?(\d)\}", korean)) == set(map(str, range(english.count("{}")))) and "{}" not in korean
        )

    assert [english for english, korean in catalogue(name).items() if not fits(english, korean)] == []


@cache
def descriptions():
    def read(path):
        return yaml.load(path.read_text(encoding="utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))

    tasks = read(ROOT / "metrics/recommended/tasks.yaml").values()
    return [each["description"] for each in (*map(read, ROOT.glob("metrics/templates/*.yaml")), *tasks)]


def refused(model, value):
    with pytest.raises(ValidationError) as caught:
        TypeAdapter(model).validate_python(value)
    return list(problems_of(caught.value.errors()))


@cache
def pydantic_problems():
    rule, email = {"workflow": "w", "evaluator": "e"}, {"host": "h", "from": "a@b", "to": "a@b"}
    cases = [
        *((Criterion, {"metric": "m", "confidence": value}) for value in (0, 1, "?", [])),
        *((Criterion, {"metric": "m", "threshold": value}) for value in (float("inf"), None, NOW.date().isoformat())),
        *((Alerts, {"cooldown": value}) for value in (-1, 10**10, "?", 1.5, [])),
        *((Alerts, {"enabled": value}) for value in ("?", [])),
        *((Criterion, {"metric": "m", "mode": value}) for value in ("?", [])),
        *((Criterion, {"metric": value}) for value in (True, [])),
        *((Alerts, {"channels": value}) for value in ("?", {})),
        *((Alerts, value) for value in ("?", [])),
        (Criterion, {}),
        (Triggers, {"cron": "?" * 129}),
        (Rule, rule | {"name": "?"}),
        (Rule, rule | {"filters": [{"field": "name", "op": "any_of", "value": ["a"]}] * 11}),
        (Email, email | {"from": "?"}),
        (AutoEval, {"judge": "j", "types": []}),
        (NewToken, {"name": "n", "role": "admin", "expires_at": "2999-01-01T00:00:00"}),
        (Annotated[str, Field(min_length=1)], ""),
    ]
    return [problem for case in cases for problem in refused(*case)]


def words(text):
    """Without the s that `counted` adds."""
    return [word.removesuffix("s") or word for word in re.findall("[a-z]+", text.lower())]


def test_no_form_is_stale():
    texts = [*descriptions(), *(HTTPException(status).detail for status in (404, 405))]
    texts += map(str, [*pydantic_problems(), *refused(date, "?"), *refused(datetime, "?")])
    for folder in ("clients", "decisions", "metrics", "models", "services", "web"):
        for path in (ROOT / folder).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            texts += (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    by_word = defaultdict(list)
    for each in {tuple(words(text)) for text in texts}:
        for word in set(each):
            by_word[word].append(f"| {' '.join(each)} |")

    def occurs(run, start=""):
        """Within one string, or through several that are joined where they end."""

        def has(part, end=""):
            return any(f"{start} {' '.join(part)} {end}" in text for text in by_word[part[0]])

        return not run or has(run) or any(has(run[:n], "|") and occurs(run[n:], "|") for n in range(1, len(run)))

    assert [form for form in catalogue("messages") if not all(occurs(words(p)) for p in form.split("{}"))] == []


def assert_korean(message, *kept):
    """What is `kept` comes through as it is, and all else but commands and codes is Korean."""
    korean = rest = translated(message, "ko")
    for text in sorted(kept, key=len, reverse=True):
        assert text in rest, korean
        rest = rest.replace(text, "")
    assert re.search("[가-힣]", korean), korean
    assert not re.search("[A-Za-z]", re.sub(r"`[^`]+`|[a-z]+(_[a-z]+)+|URL", "", rest)), korean
    assert set(re.findall(r"\d+", message)) <= set(re.findall(r"\d+", korean)), korean


@pytest.mark.parametrize("others", [0, 1, 2])
@pytest.mark.parametrize("mode", ["absolute", "delta", "ratio", "failure_rate"])
def test_a_degraded_alert(mode, others):
    for op in ["lte"] if mode == "failure_rate" else ["gte", "gt", "lte", "lt"]:
        check = Check(METRIC, "gate" if mode == "failure_rate" else "criterion", "fail", mode, op, 0.8, value=0.25)
        message = alert_wording.warning(POLICY, ABOUT, Outcome(Verdict.DEGRADED, [], [check] * (1 + others)))
        assert_korean(message, POLICY, SUITE, METRIC, REVISION)


def test_an_invalid_alert_for_every_reason_code():
    for codes in (*([code] for code in ReasonCode), list(ReasonCode)[:6]):
        outcome = Outcome(Verdict.INVALID, [Reason(code, "") for code in codes], [])
        message = alert_wording.warning(POLICY, alert_wording.about_run(SUITE, 7, None), outcome)
        assert_korean(message, POLICY, SUITE, *codes)


def lowered_bars():
    """One cause of each kind, for a criterion and for a gate."""
    gate = {"mode": "failure_rate", "op": "lte", "threshold": 5, "pass_score": 0.5, "direction": "higher"}
    for own in ({"mode": "delta", "op": "gt", "threshold": -0.1}, gate):
        bar = Bar(metric=METRIC, min_coverage=90, **own)
        check = Check(METRIC, "criterion", "pass", bar.mode, bar.op, bar.threshold)
        failure = Failure(run=7, baseline=3, version="1", golden_version="1", destination="1", reading="1")
        same = {
            "checks": [check],
            "bar": {},
            "failure": {},
            "retrial": loosening.Retrial(2, 0, {"a": 0, "b": 0}, {}, {}),
        }
        plan = SimpleNamespace(destination="1", reading=lambda _: "1")
        plan.metrics = {METRIC: SimpleNamespace(version="1", gate=bar, direction="higher")}
        criteria = [] if own is gate else [Criterion(metric=METRIC, confidence=0.9, **own)]
        plan.policy = SimpleNamespace(min_coverage=90, criteria=criteria)
        same["bar"] = {} if own is gate else {"confidence": 0.9}
        only = (
            [{"bar": {"pass_score": 0.9}}]
            if own is gate
            else [{"bar": {"confidence": None}}, {"checks": [replace(check, op="gte")]}]
        )
        for change in (
            {},
            *only,
            {"checks": []},
            {"checks": [replace(check, result="undecided")]},
            {"bar": {"direction": "lower"}},
            {"bar": {"threshold": 1}},
            {"bar": {"min_coverage": 95}},
            *({"failure": {key: "2"}} for key in ("version", "reading", "destination")),
            *({"retrial": loosening.Retrial(2, lost, {}, {}, {})} for lost in (0, 1, 2)),
        ):
            case = same | change
            then = Remembered(
                bar=bar.model_copy(update=case["bar"]), failure=failure.model_copy(update=case["failure"])
            )
            yield from loosening.lowered([then], plan, case["checks"], lambda *_, case=case: case["retrial"])


def test_an_alert_that_stays_open_over_a_lowered_bar():
    causes = list(lowered_bars())
    assert len(set(causes)) == 27
    for index, cause in enumerate(causes):
        assert_korean(cause, METRIC, *operators_in(cause))
        for some in (causes[index : index + count] for count in range(1, 7)):
            message = alert_wording.held(POLICY, ABOUT, some)
            assert_korean(message, POLICY, SUITE, REVISION, METRIC, *operators_in(message))
            note = f"Alert 4 stays open, because the bar was lowered: {'; '.join(some)}."
            assert_korean(note, METRIC, *operators_in(note))


def operators_in(text):
    return set(re.findall(r"\b[gl]te?\b", text))


def test_the_other_alerts():
    for verdict in (Verdict.PASS, Verdict.NO_CRITERIA):
        assert_korean(alert_wording.recovered(POLICY, ABOUT, verdict), POLICY, SUITE, REVISION)
    assert_korean(alert_wording.no_revision(POLICY, SUITE), POLICY, SUITE)
    assert_korean(alert_wording.change_paused(POLICY, SUITE, 12), POLICY, SUITE)
    for kind in (AlertKind.NO_REVISION, AlertKind.CHANGE_PAUSED):
        assert_korean(alert_wording.trigger_works(POLICY, kind), POLICY)
    assert_korean(alerting.withheld(alerting.Told(True, NOW), True, 3600, NOW))
    for case in (
        (True, True, True, [], None),
        (True, True, False, [ReasonCode.REVISION_CHANGED], 8),
        (True, False, False, [ReasonCode.DISPATCH_FAILED], None),
        (False, True, False, [], None),
    ):
        assert_korean(f"No alert: {alerting.not_raised(*case)}.")


def test_a_rule_whose_bar_was_lowered():
    then = {
        "op": "gt",
        "threshold": 0.8,
        "min_count": 10,
        "window": 60,
        "scoring": "1",
        "versions": [],
        "scored": [50, 50],
    }
    for change in (
        {"op": "lt"},
        {"op": "gte"},
        {"threshold": 0.5},
        {"window": 5},
        {"scoring": "2"},
        {"scored": [5, 50]},
    ):
        cause = rule_lowered(then, then | change)
        message = f"The rule {METRIC} of {SUITE} is at 0.9000 in the last 60 s, but its alert stays open: {cause}."
        assert_korean(message, METRIC, SUITE, *operators_in(cause))


@pytest.mark.parametrize("why", Why)
@pytest.mark.parametrize(("run", "verdict"), [(7, "degraded"), (7, "invalid"), (None, None)])
def test_what_a_channel_puts_around_a_message(why, run, verdict):
    notice = Notice("k", "k", 4, why, "", NOW, run=run, verdict=verdict, language="ko")
    for each in (notice, replace(notice, url="http://localhost")):
        card = channel_messages.teams(each)["attachments"][0]["content"]
        texts = [block["inlines"][0]["text"] for block in card["body"]] + [link["title"] for link in card["actions"]]
        assert not re.search("[A-Za-z]", re.sub("Qualgate|`[^`]+`", "", " ".join(texts)))


@pytest.mark.parametrize("text", ["test", "Run 7 is unfinished.", "known issue: is required; the gate of x is gone"])
def test_what_people_and_other_services_wrote_is_left_alone(text):
    assert_korean(alert_wording.closed(POLICY, "user", text), POLICY, "user", text)
    assert_korean(f"the workflow reported an error: {text}", text)
    assert_korean(f'answered in 0.12 s: "{text}"', text)
    assert translated("HTTP 500: an error in it: closed", "ko") == "HTTP 500: an error in it: closed"


def test_the_reasons_of_a_run():
    scores, ratio = {"a": 1, "b": 1}, [Criterion(metric=METRIC, mode="ratio")]
    befores = [Before(3, None), Before(3, "0"), Before(3, "1"), Before(3, "1", lost=True)]
    befores += [Before(3, "1", 2, {"a": 0, "b": 0}), *(replace(each, from_file=True) for each in befores)]
    gate = Gate(area=None, pass_score=0.5, failure_rate=0)
    measured = [
        *(Measured(METRIC, "1", Tally(items)) for items in (0, 2)),
        Measured(METRIC, "1", Tally(3, scores, workflow_errors=1), gate=gate),
        *(Measured(METRIC, "1", Tally(2, scores), ratio, before=before) for before in befores),
    ]
    old, findings = Deployed(REVISION), [examine(each, 50) for each in measured]
    reasons = [
        *(reason for each in findings for reason in (*each.own_reasons, *each.baseline_reasons)),
        *(rollout.rollout_overdue(rollout.Rollout(), REVISION, f"{seen}, not ready", 0) for seen in ("1", REVISION)),
        rollout.overtaken(REVISION),
        continuity.scoring_overdue(NOW, NOW, 0),
        *(continuity.changed_while_scoring(old, new) for new in (Deployed("2"), Deployed(), Deployed(REVISION, "2"))),
        *(continuity.died_too_often(3, started) for started in (True, False)),
        *(continuity.cannot_resume(Deployed(), Deployed(), same, timedelta(days=1)) for same in (True, False)),
        continuity.results_lost(5, 3),
    ]
    assert {reason.code for reason in reasons} == set(ReasonCode)
    for reason in reasons:
        assert_korean(reason.message, *(text for text in (METRIC, REVISION, "mode: delta") if text in reason.message))


@pytest.mark.parametrize(("count", "cost"), [(1, None), (2, 0.5)])
def test_the_notes_of_a_run(count, cost):
    usage = {"calls": count, "cached": 3, "cost": cost, "input_tokens": 1200, "output_tokens": 40}
    metric = {"scored": 9, "flaky": count, "since_best": -0.1, "direction": "higher", "best_run": 5, "usage": usage}
    metric["causes"] = {"no complete reply within 30 s": count}
    metrics = {f"m_{letter}": metric | {"visible_drop": 0.2 if letter in "acdh" else 1} for letter in "abcdefghijkl"}
    report = {"verdict": "degraded", "stopped_early": False, "metrics": metrics, "notes": [], "alert": None}
    for line in (*wording.cause_lines(report), *wording.note_lines(report)):
        assert_korean(line, *re.findall("m_[a-z]", line))


def test_skips():
    policy, suite = Policy(workflow="w", suite=SUITE), Suite(golden="g.csv", metrics={"m": {"type": "exact_match"}})
    off = policy.model_copy(update={"triggers": Triggers(manual=False, deploy=False)})
    for trigger in (Trigger.MANUAL, Trigger.DEPLOY, Trigger.CHANGE):
        assert_korean(admission.standing_skip(trigger, off, suite, False).message, f"triggers.{trigger}")
    disabled = suite.model_copy(update={"enabled": False})
    assert_korean(admission.standing_skip(Trigger.MANUAL, policy, disabled, False).message, SUITE)
    for skip in (
        admission.standing_skip(Trigger.MANUAL, policy, suite, True),
        admission.timing_skip(policy.triggers, 7, None, NOW),
        admission.timing_skip(policy.triggers, None, NOW, NOW),
        admission.change_limit_skip(policy.triggers, 12),
        admission.repeated_deploy(policy.triggers, 7, timedelta(), ["1"]),
    ):
        assert_korean(skip.message)


def test_form_errors_alone_and_after_their_place():
    problems = [
        *pydantic_problems(),
        *refused(Alerts, {"cooldwn": 1}),
        *refused(Alerts, {"cooldown": True}),
        *refused(Triggers, {"timezone": REVISION}),
        *refused(Criterion, {"metric": "m", "confidence": 0.9}),
        *refused(Policy, {"workflow": "w", "suite": "s", "criteria": [{"metric": METRIC}] * 2}),
        *refused(Filter, {"field": "tool_calls", "op": "=", "value": "?"}),
        *refused(Config, {"groups": {"/": {}}, "judges": {"j": {"base_url": "?", "model": "m"}}}),
        *missing("workflow", SUITE, ["suites"], "workflow"),
        *missing("channel", SUITE, [], "channels", 0),
    ]
    for problem in problems:
        korean = translated(str(problem), "ko")
        assert re.search("[가-힣]", korean), korean
        assert not re.search("[A-Za-z]", re.sub("'[^']*'|true|false|delta|ratio|Asia/Seoul|https?|URL", "", korean))
        assert re.findall(", not ('.*')$", str(problem)) == re.findall("입력값: ('.*')", korean)
        assert translated(describe(problem), "ko") == describe(problem).replace(str(problem), korean)


def test_every_template_and_recommended_task_is_described():
    for text in descriptions():
        assert_korean(text, *re.findall("SQL", text))

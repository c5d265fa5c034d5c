"""What can be known about a project before a run is paid for."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..clients.judge import JudgeClient, cost_of
from ..clients.probe import read_probe
from ..clients.references import unset_references
from ..clients.workflow import WorkflowClient
from ..clients.workflow_request import CONVERSATION_VARIABLES, request_variables
from ..decisions.advice import doubt_about, doubt_about_gate
from ..decisions.applying import Step
from ..decisions.checks import can_be_significant, gate_for, percent_of
from ..metrics.base import NO_EXPECTED, Library, Metric, Sample
from ..metrics.judged import EmbeddingSimilarity
from ..metrics.registry import build_metric
from ..models.config import Config
from ..models.errors import Halt, QualgateError, Unscorable
from ..models.items import REPLACE_ME, Answer, Document, Item
from ..models.policies import Criterion
from ..models.text import counted, excerpt
from .concluding import self_judging
from .planning import Draft, draft_from_file, require_environment
from .project import Project

REPLY_TOKENS = 60
CLEARLY_RIGHT = 0.8
_TRIAL = Item("What is two plus two?", "Four.")


@dataclass(frozen=True)
class Remark:
    level: Literal["ok", "warning", "problem"]
    subject: str
    message: str


def remarks_on_files(project: Project) -> Iterator[Remark]:
    """What the files hold that a run would not use."""
    for file, golden in project.golden_sets.items():
        yield from (Remark("warning", file.path, note) for note in golden.notes)
        if left := sum(item.columns.get(REPLACE_ME, "").casefold() == "yes" for item in golden.items):
            yield Remark("warning", file.path, f"{counted(left, 'starter item')} must still be replaced with your own")


def remarks_on_edits(steps: dict[tuple[str, str], Step]) -> Iterator[Remark]:
    for entry, step in steps.items():
        if step is Step.CONFLICT:
            message = "was edited elsewhere, and the file changes it too. `qualgate apply` shows the difference"
            yield Remark("problem", ".".join(entry), message)
        else:
            yield Remark("warning", ".".join(entry), "was edited elsewhere, and only the file's is checked here")


def check_project(project: Project, folder: Path, offline: bool) -> list[Remark]:
    remarks = [
        Remark("ok", file.path, f"{counted(len(golden.items), 'item')}, version {golden.version}")
        for file, golden in project.golden_sets.items()
    ]
    remarks += remarks_on_files(project)
    drafts, lacks = [], {}
    for name, policy in project.config.policies.items():
        try:
            drafts.append(draft := draft_from_file(project, name, folder))
        except QualgateError as error:
            enabled = project.config.suites[policy.suite].enabled
            remarks.append(Remark("problem" if enabled else "warning", f"policy {name}", str(error)))
        else:
            remarks += list(remarks_on_policy(project, name, draft, lacks)) or [
                Remark("ok", f"policy {name}", "can be run")
            ]
    remarks += _remarks_on_rules(project.config, folder)
    if offline:
        return remarks
    return remarks + asyncio.run(_try_calls(project, drafts, folder)) + list(_remarks_on_channels(project.config))


def _remarks_on_rules(config: Config, folder: Path) -> Iterator[Remark]:
    for key, rule in config.rules.items():
        if rule.alert:
            metric = build_metric(*rule.metric_settings(), Library(folder, config.judges, config.evaluators))
            demand = Criterion(metric=key, op=rule.alert.op, threshold=rule.alert.threshold)
            if doubt := doubt_about(demand, metric.direction(), metric.from_0_to_1):
                yield Remark("warning", f"rule {key}", f"its alert {doubt}")


def _remarks_on_channels(config: Config) -> Iterator[Remark]:
    """A warning, since it is the environment of `serve` that sends most alerts."""
    for name, channel in config.channels.items():
        if unset := unset_references(channel):
            yield Remark("warning", f"channel {name}", f"no alert would arrive: {' and '.join(unset)} is not set")


def remarks_on_policy(
    project: Project, name: str, draft: Draft, lacks: dict[Any, Any] | None = None
) -> Iterator[Remark]:
    """`lacks` keeps what was found in a suite's items for its other policies."""
    lacks = {} if lacks is None else lacks
    subject, golden = f"policy {name}", project.golden_of(draft.policy.suite)
    entries = draft.suite.metrics
    checked = {c.metric for c in draft.policy.criteria} | {n for n in draft.metrics if gate_for(draft.suite, n)}
    if not checked:
        yield Remark("warning", subject, "has no criteria, so its verdict will be no_criteria")
    for criterion in draft.policy.criteria:
        metric = draft.metrics[criterion.metric]
        if doubt := doubt_about(
            criterion, entries[criterion.metric].direction or metric.direction(), metric.from_0_to_1
        ):
            yield Remark("warning", subject, f"the {criterion.mode} criterion on '{criterion.metric}' {doubt}")
        if criterion.confidence and not can_be_significant(len(golden[criterion.metric].items), criterion.confidence):
            yield Remark("warning", subject, f"'{criterion.metric}' has too few items for confidence to count")
    for metric_name, metric in draft.metrics.items():
        items, gate = golden[metric_name].items, gate_for(draft.suite, metric_name)
        scale = entries[metric_name].direction or metric.direction(), metric.from_0_to_1
        if gate and (doubt := doubt_about_gate(gate, *scale, draft.repeats(metric_name))):
            yield Remark("warning", subject, f"the gate of '{metric_name}' {doubt}")
        if (key := (draft.policy.suite, metric_name)) not in lacks:
            lacks[key] = [(item, lack) for item in items if (lack := metric.lacks(item))]
        if lacking := lacks[key]:
            short = len(items) - len(lacking) < percent_of(draft.policy.min_coverage, len(items))
            fatal = short and (metric_name in checked or not checked)
            cause = Counter(lack for _, lack in lacking).most_common(1)[0][0]
            if cause == NO_EXPECTED and "answer" not in (columns := golden[metric_name].columns):
                cause += f" (no column is named answer; there are {excerpt(', '.join(columns))})"
            message = (
                f"'{metric_name}' cannot score {len(lacking):,} of {len(items):,} items: {cause}, "
                f'as with "{excerpt(lacking[0][0].question, 60)}"{". The run would be invalid" if fatal else ""}'
            )
            yield Remark("problem" if fatal else "warning", subject, message)
    has_turns = any("turns" in each.columns and any(item.turns for item in each.items) for each in golden.values())
    if has_turns and not request_variables(draft.workflow) & CONVERSATION_VARIABLES:
        message = "items have turns, but the request uses neither {{history}} nor {{session_id}} to join them"
        yield Remark("warning", subject, message)


async def _try_calls(project: Project, drafts: list[Draft], folder: Path) -> list[Remark]:
    config = project.config
    trials = [_try_workflow(project, name, drafts, folder) for name, each in config.workflows.items() if each.url]
    trials += [try_judge(project, name, drafts, folder) for name in config.judges]
    return [remark for remarks in await asyncio.gather(*trials) for remark in remarks]


async def _try_workflow(project: Project, name: str, drafts: list[Draft], folder: Path) -> list[Remark]:
    subject, settings = f"workflow {name}", project.config.workflows[name].model_copy(update={"retries": 0})
    own = [draft for draft in drafts if draft.policy.workflow == name]
    item = next(iter(project.golden_of(own[0].policy.suite).values())).items[0] if own else _TRIAL
    try:
        require_environment(f"workflow '{name}'", settings, settings.url or "")
        client = WorkflowClient(name, settings)
        async with aclosing(client.remote):
            answer = await client.ask(item)
    except (QualgateError, Unscorable, Halt) as error:
        return [Remark("problem", subject, str(error))]
    contexts = "" if answer.documents is None else f", with {counted(len(answer.documents), 'context')}"
    remarks = [Remark("ok", subject, f'answered in {answer.seconds:.2f} s{contexts}: "{excerpt(answer.text, 80)}"')]
    judges = {judge: each for draft in own for judge, each in draft.judges.items()}
    remarks += (Remark("warning", subject, note) for note in self_judging(judges, {settings.model, answer.model}))
    if settings.revision:
        try:
            probe = await read_probe(settings, folder)
        except Unscorable as error:
            return [*remarks, Remark("problem", subject, f"the revision probe failed: {error}")]
        state = f"revision {probe.revision or 'unknown'} is {'ready' if probe.ready else 'not ready'}"
        remarks.append(Remark("ok" if probe.ready else "warning", subject, state))
    return remarks


async def try_judge(project: Project, name: str, drafts: list[Draft], folder: Path) -> list[Remark]:
    """One call of each kind that the judge is used for: a chat, an embedding, or both."""
    subject, settings = f"judge {name}", project.config.judges[name].model_copy(update={"retries": 0})
    library = Library(folder, {name: settings}, {})
    grading = build_metric("judge", {"evaluator": "correctness"}, library)
    used = (metric for draft in drafts for metric in draft.metrics.values() if metric.judge_name() == name)
    trials: dict[type, Metric] = {type(metric): metric for metric in used} or {type(grading): grading}
    remarks = []
    try:
        require_environment(f"judge '{name}'", settings, settings.base_url)
        client = JudgeClient(name, settings)
        async with aclosing(client.remote):
            for kind, metric in trials.items():
                sample = Sample(_TRIAL, Answer("It is 4.", [Document("2 + 2 = 4")]), 0, lambda _: client)
                score = await (grading if kind is type(grading) else metric).score_safely(sample)
                if kind is not type(grading):
                    remarks.append(
                        Remark(
                            "ok", subject, "gave embeddings" if kind is EmbeddingSimilarity else "answered a plug-in"
                        )
                    )
                elif score.value >= CLEARLY_RIGHT:
                    remarks.append(Remark("ok", subject, f"scored a right answer {score.value:g}"))
                else:
                    message = f"scored a plainly right answer {score.value:g}, so the model may be too weak to judge"
                    remarks.append(Remark("warning", subject, message))
    except (QualgateError, Unscorable, Halt) as error:
        remarks.append(Remark("problem", subject, str(error)))
    return remarks


def estimate_run(project: Project, name: str, folder: Path) -> dict[str, Any]:
    """Calls, tokens and cost with an empty cache, taking each answer to be as long as the expected one."""
    draft = draft_from_file(project, name, folder)
    asks: dict[str, int] = {}
    metrics = {}
    for metric_name, golden in project.golden_of(draft.policy.suite).items():
        metric, repeats = draft.metrics[metric_name], draft.repeats(metric_name)
        usable = [(key, item) for key, item in zip(golden.keys, golden.items, strict=True) if not metric.lacks(item)]
        for key, item in usable:
            asks[key] = max(asks.get(key, 0), repeats * (len(item.turns) or 1))
        judge = draft.judges.get(metric.judge_name() or "")
        calls = repeats * len(usable) if judge else 0
        sent = repeats * sum(metric.prompt_size(item) for _, item in usable)
        written = calls * REPLY_TOKENS if draft.suite.metrics[metric_name].type == "judge" else 0
        metrics[metric_name] = {
            "items": len(golden.items),
            "unscorable": len(golden.items) - len(usable),
            "judge_calls": calls,
            "input_tokens": sent,
            "output_tokens": written,
            "cost": cost_of(judge.price, sent, written) if judge else 0,
        }
    totals = {
        key: sum(each[key] for each in metrics.values()) for key in ("judge_calls", "input_tokens", "output_tokens")
    }
    costs = [each["cost"] for each in metrics.values()]
    cost = None if None in costs else sum(costs)
    return {"policy": name, "workflow_calls": sum(asks.values()), **totals, "cost": cost, "metrics": metrics}

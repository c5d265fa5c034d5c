"""Ending a run with its verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from ..clients.references import key_marks, resolve
from ..decisions.continuity import results_lost
from ..decisions.fail_fast import examine_stopped
from ..decisions.rollout import overtaken
from ..decisions.verdict import Finding, decide, examine, fully_scored
from ..models.connections import Judge
from ..models.errors import BadInput
from ..models.plan import Plan
from ..models.results import MetricSummary, Reason, State
from ..models.tables import means
from ..models.text import counted
from ..models.triggers import APART, Trigger
from .alerting import alert_on
from .baselines import baseline_of
from .history import Run, find_run
from .measuring import answering_models, answers_holding, count_results, measured_in, summarise, with_best
from .ownership import LET_GO, update_run
from .site import Site


def conclude(
    site: Site,
    run_id: int,
    attempt: int,
    state: State,
    events: Sequence[Reason] = (),
    probed: bool = False,
    noted: Sequence[str] = (),
) -> None:
    """`state` is Completed or Error. An Error needs an event, and so is always `invalid`.

    `probed` says that the revision was read again after the last answer.
    """
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan=True)
        plan = run.plan and Plan.model_validate(run.plan)
        baseline = baseline_of(connection, run, plan) if plan else None
        baseline_id = baseline.id if baseline else None
        measured = dict(_measure(connection, run, plan, baseline)) if plan else {}
        notes = [*noted, *_notes(connection, run, plan)] if plan else []
        if baseline and baseline.trigger == Trigger.IMPORTED:
            origin = f"{baseline.verdict}, revision {baseline.revision or 'unknown'}"
            notes.append(f"Baseline run {baseline.id} ({origin}): {baseline.outcome['notes'][0]}")
        lost = results_lost(run.answers_done + run.scores_done, sum(count_results(connection, run_id)))
    events = list(dict.fromkeys(filter(None, [*events, lost, run.overtaken_by and overtaken(run.overtaken_by)])))
    findings = [each.finding for each in measured.values()]
    trusted = fully_scored(findings, events)
    early = [each.if_stopped for each in measured.values() if each.if_stopped]
    stopped = state is State.COMPLETED and any(check.result == "fail" for each in early for check in each.checks)
    outcome = decide(early if stopped else findings, events)
    details: dict[str, Any] = {
        "reasons": [asdict(reason) for reason in outcome.reasons],
        "checks": [asdict(check) for check in outcome.checks],
        "metrics": {name: asdict(each.summary) for name, each in measured.items()},
        "notes": notes,
        "probed": probed or state is State.COMPLETED,
    }
    rows = [_mean_row(run, name, each.summary) for name, each in measured.items() if not each.finding.own_reasons]
    with site.writing() as connection:
        details["alert"] = alert_on(site, connection, run, plan, outcome, baseline_id)
        update_run(
            connection,
            run_id,
            attempt,
            **LET_GO,
            state=state,
            verdict=outcome.verdict,
            baseline_id=baseline_id,
            fully_scored=trusted and not stopped,
            stopped_early=stopped,
            fully_checked=all(check.result != "undecided" for check in outcome.checks),
            finished_at=site.now(),
            outcome=details,
        )
        if trusted and rows and not stopped and run.trigger not in APART:
            connection.execute(means.insert(), rows)


def _mean_row(run: Run, name: str, summary: MetricSummary) -> dict[str, Any]:
    versions = {"version": summary.version, "golden_version": summary.golden_version}
    return {"run_id": run.id, "metric": name, "policy": run.policy, "mean": summary.mean, **versions}


@dataclass(frozen=True)
class _Result:
    finding: Finding
    summary: MetricSummary
    if_stopped: Finding | None


def _measure(connection: sa.Connection, run: Run, plan: Plan, baseline: Run | None) -> Iterator[tuple[str, _Result]]:
    """One metric at a time, so that memory does not grow with their number."""
    cut_short = run.fail_fast and run.scores_done < run.scores_total
    for name, metric in plan.metrics.items():
        measured = measured_in(connection, run, plan, name, baseline)
        finding, summary = examine(measured, plan.policy.min_coverage), summarise(connection, run.id, metric, measured)
        if plan.policy.baseline != "pinned" and not finding.own_reasons:
            summary = with_best(connection, run, name, summary)
        yield name, _Result(finding, summary, examine_stopped(measured) if cut_short else None)


def _notes(connection: sa.Connection, run: Run, plan: Plan) -> Iterator[str]:
    if plan.judges:
        yield from self_judging(
            plan.judges, {plan.workflow.model, *answering_models(connection, run.source_id or run.id)}
        )
    if run.answers_resumed and not (run.revision or run.definition_hash):
        yield f"Resumed with {run.answers_resumed:,} earlier answers. No probe confirms that the workflow was the same."
    if (
        run.trigger not in APART
        and run.answers_total
        and run.answers_done == run.answers_total
        and run.scores_done < run.scores_total
    ):
        yield f"Every answer is stored: `qualgate runs rescore {run.id}` scores them without asking again."
    for key in key_marks(plan.workflow):
        if count := answers_holding(connection, run.source_id or run.id, key):
            yield f"The workflow gave away its key in {counted(count, 'answer')}. It is stored as {key}."
    if plan.disabled:
        yield f"Disabled, and so not measured: {', '.join(plan.disabled)}."
    if plan.fixed_concurrency:
        yield f"Latency is in seconds, at {plan.fixed_concurrency} calls at once."


def self_judging(judges: Mapping[str, Judge], answered_by: Collection[str | None]) -> Iterator[str]:
    def family(model: str) -> str:
        """`openai/gpt-5-2026-08-07` is `gpt-5`."""
        with suppress(BadInput):
            model = resolve(model)
        return model.casefold().rpartition("/")[2].partition("-20")[0]

    for name, judge in judges.items():
        if family(judge.model) in {family(model) for model in answered_by if model}:
            yield f"The judge '{name}' is the model that wrote the answers, and models favour their own writing."

"""Ending a run with its verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from ..clients.references import resolve
from ..decisions.continuity import results_lost
from ..decisions.rollout import overtaken
from ..decisions.verdict import Finding, Measured, decide, examine, fully_scored
from ..models.connections import Judge
from ..models.errors import BadInput
from ..models.plan import Plan
from ..models.results import MetricSummary, Reason, State
from ..models.tables import means
from .alerting import alert_on
from .baselines import baseline_for
from .history import Run, find_run
from .measuring import answering_models, before_in, count_results, summarise, tally_of, with_best
from .ownership import LET_GO, update_run
from .site import Site


def conclude(site: Site, run_id: int, attempt: int, state: State, events: Sequence[Reason] = ()) -> None:
    """`state` is Completed or Error. An Error needs an event, and so is always `invalid`."""
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan=True)
        plan = run.plan and Plan.model_validate(run.plan)
        baseline_id = baseline_for(connection, run, plan.policy.baseline) if plan else None
        measured = dict(_measure(connection, run, plan, baseline_id)) if plan else {}
        notes = list(_notes(connection, run, plan)) if plan else []
        lost = results_lost(run.answers_done + run.scores_done, sum(count_results(connection, run_id)))
    events = list(dict.fromkeys(filter(None, [*events, lost, run.overtaken_by and overtaken(run.overtaken_by)])))
    findings = [finding for finding, _ in measured.values()]
    outcome, trusted = decide(findings, events), fully_scored(findings, events)
    details: dict[str, Any] = {
        "reasons": [asdict(reason) for reason in outcome.reasons],
        "checks": [asdict(check) for check in outcome.checks],
        "metrics": {name: asdict(summary) for name, (_, summary) in measured.items()},
        "notes": notes,
    }
    rows = [_mean_row(run, name, summary) for name, (found, summary) in measured.items() if not found.own_reasons]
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
            fully_scored=trusted,
            fully_checked=all(check.result != "undecided" for check in outcome.checks),
            finished_at=site.now(),
            outcome=details,
        )
        if trusted and rows:
            connection.execute(means.insert(), rows)


def _mean_row(run: Run, name: str, summary: MetricSummary) -> dict[str, Any]:
    versions = {"version": summary.version, "golden_version": summary.golden_version}
    return {"run_id": run.id, "metric": name, "policy": run.policy, "mean": summary.mean, **versions}


def _measure(
    connection: sa.Connection, run: Run, plan: Plan, baseline_id: int | None
) -> Iterator[tuple[str, tuple[Finding, MetricSummary]]]:
    """One metric at a time, so that memory does not grow with their number."""
    baseline = find_run(connection, baseline_id, with_plan=True) if baseline_id else None
    for name, metric in plan.metrics.items():
        criteria = [criterion for criterion in plan.policy.criteria if criterion.metric == name]
        relative = any(criterion.mode != "absolute" for criterion in criteria)
        before = before_in(connection, baseline, name, metric) if baseline and relative else None
        if run.source_id and before and before.version != metric.version:
            before = None  # Rescoring is the way out of a mismatch, so it must not end in one.
        counts = tally_of(connection, run.id, name, metric)
        measured = Measured(name, metric.version, counts, criteria, metric.gate, metric.direction, before)
        finding = examine(measured, plan.policy.min_coverage)
        summary = summarise(connection, run.id, name, metric, counts)
        if plan.policy.baseline != "pinned" and not finding.own_reasons:
            summary = with_best(connection, run, name, summary)
        yield name, (finding, summary)


def _notes(connection: sa.Connection, run: Run, plan: Plan) -> Iterator[str]:
    if plan.judges:
        yield from self_judging(
            plan.judges, {plan.workflow.model, *answering_models(connection, run.source_id or run.id)}
        )
    if run.answers_resumed and not (run.revision or run.definition_hash):
        yield f"Resumed with {run.answers_resumed:,} earlier answers. No probe confirms that the workflow was the same."
    if run.answers_total and run.answers_done == run.answers_total and run.scores_done < run.scores_total:
        yield f"Every answer is stored: `qualgate runs rescore {run.id}` scores them without asking again."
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

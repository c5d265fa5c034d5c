"""Reading runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..models.errors import NotFound
from ..models.items import Item
from ..models.results import Status
from ..models.tables import answers, golden_items, runs, scores
from .site import Site

Run = sa.Row[*tuple[Any, ...]]
Report = dict[str, Any]

_WITHOUT_PLAN = sa.select(*(column for column in runs.c if column.name != "plan"))


def find_run(connection: sa.Connection, run_id: int, with_plan: bool = False) -> Run:
    query = (runs.select() if with_plan else _WITHOUT_PLAN).where(runs.c.id == run_id)
    if not 0 < run_id < 2**31 or (run := connection.execute(query).first()) is None:
        raise NotFound(f"There is no run {run_id}. `qualgate runs list` shows them.")
    return run


def read_run(site: Site, run_id: int, with_plan: bool = False) -> Run:
    if site.is_new:
        raise NotFound(f"There is no run {run_id}: nothing is stored in {site.home}.")
    with site.reading() as connection:
        return find_run(connection, run_id, with_plan)


def report(run: Run) -> Report:
    """The run as `--json` prints it."""
    outcome = run.outcome or {}
    reasons = outcome.get("reasons", [])
    times = {name: getattr(run, name) for name in ("created_at", "started_at", "finished_at")}
    return {
        "id": run.id,
        "policy": run.policy,
        "state": run.state,
        "verdict": run.verdict,
        "reasons": list(dict.fromkeys(reason["code"] for reason in reasons)),
        "trigger": run.trigger,
        "revision": run.revision,
        "baseline": run.baseline_id,
        "checks": outcome.get("checks", []),
        "metrics": outcome.get("metrics", {}),
        "reason_details": reasons,
        "notes": outcome.get("notes", []),
        "workflow": run.workflow,
        "suite": run.suite,
        "rescore_of": run.source_id,
        "flow_run_id": run.flow_run_id,
        "progress": {"scores": run.scores_done, "of": run.scores_total},
        **{name: moment and moment.isoformat(timespec="milliseconds") for name, moment in times.items()},
    }


def list_runs(site: Site, policy: str | None, page: int, page_size: int) -> dict[str, Any]:
    if site.is_new:
        return {"items": [], "total": 0}
    which = sa.true() if policy is None else runs.c.policy == policy
    query = _WITHOUT_PLAN.where(which).order_by(runs.c.id.desc()).limit(page_size).offset((page - 1) * page_size)
    with site.reading() as connection:
        total = connection.scalar(sa.select(sa.func.count()).select_from(runs).where(which))
        return {"items": [report(run) for run in connection.execute(query)], "total": total}


@dataclass(frozen=True)
class Result:
    """One score, with what it was given for."""

    metric: str
    key: str
    item: Item
    row: Run

    def as_json(self) -> dict[str, Any]:
        row, scored = self.row, self.row.status == Status.SCORED
        return {
            "metric": self.metric,
            "key": self.key,
            "repeat": row.repeat,
            "item": self.item.row(),
            "answer": row.text,
            "documents": row.documents,
            "history": row.history,
            "seconds": row.seconds,
            "model": row.model,
            "status": row.status,
            "score": row.value,
            "reasoning": row.detail if scored else None,
            "error": None if scored else row.detail,
            "usage": {
                name: getattr(row, name) for name in ("calls", "cached", "input_tokens", "output_tokens", "cost")
            },
        }


def _results(run: Run, metric: str) -> sa.Select[*tuple[Any, ...]]:
    of_answer = (answers.c.run_id == (run.source_id or run.id)) & (answers.c.item == scores.c.item)
    of_item = (golden_items.c.version == run.plan["metrics"][metric]["golden_version"]) & (
        golden_items.c.item == scores.c.item
    )
    answer = (answers.c[name] for name in ("text", "documents", "history", "seconds", "model"))
    return (
        sa.select(scores, golden_items.c.body, *answer)
        .join_from(scores, golden_items, of_item)
        .outerjoin(answers, of_answer & (answers.c.repeat == scores.c.repeat))
        .where(scores.c.run_id == run.id, scores.c.metric == metric)
    )


def all_results(connection: sa.Connection, run: Run) -> Iterator[Result]:
    """Metric by metric, in the order of the golden set. `run` was read with its plan."""
    for metric in run.plan["metrics"] if run.plan else ():
        query = _results(run, metric).order_by(golden_items.c.position, scores.c.repeat)
        with connection.execute(query.execution_options(yield_per=500)) as rows:
            yield from (Result(metric, row.item, Item(**row.body), row) for row in rows)


def worst_results(site: Site, run_id: int, metric: str, count: int) -> list[Result]:
    """The lowest scores of one metric, or the highest where lower is better."""
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan=True)
        order = scores.c.value if run.plan["metrics"][metric]["direction"] == "higher" else scores.c.value.desc()
        own = (scores.c.run_id == run_id) & (scores.c.metric == metric) & (scores.c.status == Status.SCORED)
        keys = connection.scalars(sa.select(scores.c.item).where(own).order_by(order, scores.c.item).limit(count)).all()
        query = _results(run, metric).where(own, scores.c.item.in_(keys)).order_by(order, scores.c.item).limit(count)
        return [Result(metric, row.item, Item(**row.body), row) for row in connection.execute(query)]

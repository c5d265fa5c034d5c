"""Reading runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..models.access import GroupRole
from ..models.errors import NotFound
from ..models.items import Item
from ..models.results import Status
from ..models.tables import answers, golden_items, runs, scores
from ..models.text import suggestion
from .access import require, visible
from .listing import Listing, Page, Paging, Row, equal_to, fields_of, no_rows
from .site import Site

Run = Row
Report = dict[str, Any]

_WITHOUT_PLAN = sa.select(*(column for column in runs.c if column.name != "plan"))


def find_run(connection: sa.Connection, run_id: int, with_plan: bool = False) -> Run:
    query = (runs.select() if with_plan else _WITHOUT_PLAN).where(runs.c.id == run_id)
    if not 0 < run_id < 2**31 or (run := connection.execute(query).first()) is None:
        raise NotFound(f"There is no run {run_id}. `qualgate runs list` shows them.")
    return run


def read_run(site: Site, run_id: int, with_plan: bool = False, role: GroupRole = "read") -> Run:
    if site.is_new:
        raise NotFound(f"There is no run {run_id}: nothing is stored in {site.home}.")
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan)
        require(site, connection, role, "suites", run.suite)
        return run


def run_of_flow_run(site: Site, flow_run_id: str) -> Run | None:
    """The run that ended in that flow run."""
    query = _WITHOUT_PLAN.where(runs.c.flow_run_id == flow_run_id, runs.c.finished_at.is_not(None))
    with site.reading() as connection:
        return connection.execute(query).first()


def flow_run_of(site: Site, run_id: int) -> str | None:
    with site.reading() as connection, suppress(NotFound):
        return find_run(connection, run_id).flow_run_id
    return None


def report(run: Run) -> Report:
    """The run as `--json` prints it."""
    outcome = run.outcome or {}
    reasons = outcome.get("reasons", [])
    return {
        "id": run.id,
        "policy": run.policy,
        "state": run.state,
        "verdict": run.verdict,
        "reasons": list(dict.fromkeys(reason["code"] for reason in reasons)),
        "trigger": run.trigger,
        "revision": run.revision or run.wanted_revision,
        "baseline": run.baseline_id,
        "checks": outcome.get("checks", []),
        "metrics": outcome.get("metrics", {}),
        "reason_details": reasons,
        "notes": outcome.get("notes", []),
        "alert": outcome.get("alert"),
        "workflow": run.workflow,
        "suite": run.suite,
        "rescore_of": run.source_id,
        "flow_run_id": run.flow_run_id,
        "progress": {"scores": run.scores_done, "of": run.scores_total},
        **fields_of(run, "started_by", "created_at", "started_at", "finished_at"),
    }


def list_runs(site: Site, paging: Paging, policy: str | None = None, **filters: str | None) -> Page:
    if site.is_new:
        return no_rows()
    searched = ("policy", "workflow", "suite", "revision", "trigger", "verdict")
    revision = sa.func.coalesce(runs.c.revision, runs.c.wanted_revision).label("revision")
    query = sa.select(*(column for column in runs.c if column.name not in ("plan", "revision")), revision)
    listing = Listing(query, [runs.c.id.desc()], searched, ("id", "created_at", "state", *searched), report)
    with site.reading() as connection:
        if policy is not None:
            require(site, connection, "read", "policies", policy)
        which = equal_to(runs, policy=policy, **filters)
        return listing.page(connection, paging, which, visible(site, "suites", runs.c.suite))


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


def list_results(site: Site, run_id: int, paging: Paging, metric: str | None, status: str | None) -> Page:
    """Of one metric, by default the first. Errors come first, and then the worst scores."""
    run = read_run(site, run_id, with_plan=True)
    if not run.plan:
        return no_rows()
    if (name := metric or next(iter(run.plan["metrics"]))) not in run.plan["metrics"]:
        raise NotFound(f"Run {run_id} has no metric '{name}'. {suggestion(name, run.plan['metrics'])}")
    worst = scores.c.value if run.plan["metrics"][name]["direction"] == "higher" else scores.c.value.desc()
    item_text = sa.type_coerce(golden_items.c.body, sa.Text).label("item_text")
    listing = Listing(
        _results(run, name).add_columns(golden_items.c.position, scores.c.value.label("score"), item_text),
        [worst.nulls_first(), golden_items.c.position, scores.c.repeat],
        ("item_text", "text", "detail"),
        ("position", "score", "seconds"),
        lambda row: Result(name, row.item, Item(**row.body), row).as_json(),
    )
    with site.reading() as connection:
        return listing.page(connection, paging, equal_to(scores, status=status))

"""A run's scores, each with the item and the answer that it was given for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import sqlalchemy as sa

from ..models.errors import NotFound
from ..models.items import Answer, Document, Item
from ..models.results import Status
from ..models.tables import answers, golden_items, scores
from ..models.text import suggestion
from .history import Run, read_run
from .listing import Listing, Page, Paging, Row, equal_to, no_rows
from .site import Site


@dataclass(frozen=True)
class Result:
    """One score, with what it was given for."""

    metric: str
    key: str
    item: Item
    row: Run

    def answer(self) -> Answer:
        row = self.row
        documents = row.documents and [Document(**each) for each in row.documents]
        return Answer(row.text or "", documents, row.history or [], row.seconds, row.model)

    def as_json(self) -> dict[str, Any]:
        row = self.row._mapping  # Quicker than attributes, and exports are long.
        scored = row["status"] == Status.SCORED
        return {
            "metric": self.metric,
            "key": self.key,
            "repeat": row["repeat"],
            "item": self.item.row(),
            "answer": row["text"],
            **{name: row[name] for name in ("documents", "history", "seconds", "model", "status")},
            "score": row["value"],
            "reasoning": row["detail"] if scored else None,
            "error": None if scored else row["detail"],
            "usage": {name: row[name] for name in ("calls", "cached", "input_tokens", "output_tokens", "cost")},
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
            yield from (
                Result(metric, row.item, Item(**row.body), row) for row in chain.from_iterable(rows.partitions())
            )


def results_of(connection: sa.Connection, run: Run, metric: str, keys: Collection[str]) -> dict[str, Result]:
    """By item. Of its repeats, the worst."""
    query = _results(run, metric).where(scores.c.item.in_(keys)).order_by(_worst_first(run, metric), scores.c.repeat)
    found: dict[str, Result] = {}
    for row in connection.execute(query) if keys else ():
        found.setdefault(row.item, Result(metric, row.item, Item(**row.body), row))
    return found


def results_among(
    connection: sa.Connection, run: Run, metric: str, keys: Sequence[str]
) -> dict[tuple[str, int], Result]:
    """By item and repeat."""
    parts = (_results(run, metric).where(scores.c.item.in_(keys[n : n + 1000])) for n in range(0, len(keys), 1000))
    rows = (row for part in parts for row in connection.execute(part))
    return {(row.item, row.repeat): Result(metric, row.item, Item(**row.body), row) for row in rows}


def first_results(connection: sa.Connection, run: Run, metric: str, count: int, worst: bool) -> list[Result]:
    """Of those with a score, each item's first repeat: the worst, or by their keys, which are as good as random."""
    query = sa.select(scores.c.item).where(
        scores.c.run_id == run.id, scores.c.metric == metric, scores.c.repeat == 0, scores.c.status == Status.SCORED
    )
    keys = connection.scalars(query.order_by(*[_worst_first(run, metric)] * worst, scores.c.item).limit(count)).all()
    found = results_among(connection, run, metric, keys)
    return [found[key, 0] for key in keys]


def _worst_first(run: Run, metric: str) -> sa.ColumnElement[Any]:
    """Errors before all."""
    higher = run.plan["metrics"][metric]["direction"] == "higher"
    return (scores.c.value.asc() if higher else scores.c.value.desc()).nulls_first()


def list_results(site: Site, run_id: int, paging: Paging, metric: str | None, status: str | None) -> Page:
    """Of one metric, by default the first. Errors come first, and then the worst scores."""
    run = read_run(site, run_id, with_plan=True)
    if not run.plan:
        return no_rows()
    if (name := metric or next(iter(run.plan["metrics"]))) not in run.plan["metrics"]:
        raise NotFound(f"Run {run_id} has no metric '{name}'. {suggestion(name, run.plan['metrics'])}")
    item_text = sa.type_coerce(golden_items.c.body, sa.Text).label("item_text")
    listing = Listing(
        _results(run, name).add_columns(golden_items.c.position, scores.c.value.label("score"), item_text),
        [_worst_first(run, name), golden_items.c.position, scores.c.repeat],
        ("item_text", "text", "detail"),
        ("position", "score", "seconds"),
        lambda row: Result(name, row.item, Item(**row.body), row).as_json(),
    )
    with site.reading() as connection:
        return listing.page(connection, paging, equal_to(scores, status=status))


def other_scores(site: Site, run: Run, metric: str, keys: Collection[str]) -> dict[tuple[str, int], list[Row]]:
    """What the run's other metrics made of these items, by item and repeat."""
    others = [name for name in run.plan["metrics"] if name != metric]
    found: dict[tuple[str, int], list[Row]] = {}
    with site.reading() as connection:
        query = scores.select().where(scores.c.run_id == run.id, scores.c.metric.in_(others), scores.c.item.in_(keys))
        for row in connection.execute(query):
            found.setdefault((row.item, row.repeat), []).append(row)
    return found

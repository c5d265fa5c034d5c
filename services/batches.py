"""A run's items in batches. A batch is a range of item keys, so that an item in several golden sets is in one batch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import sqlalchemy as sa

from ..models.items import Answer, Document, Item
from ..models.plan import Plan
from ..models.tables import answers, golden_items, scores

BATCH_SIZE = 200
SMALLEST_BATCH = 16


@dataclass(frozen=True)
class Batch:
    first: str
    last: str
    answers: int
    only_ask: bool = False


@dataclass(slots=True)
class Job:
    """One answer, and the metrics that have yet to score it. A stored answer is an Answer, or the workflow's error."""

    key: str
    repeat: int
    item: Item
    metrics: list[str] = field(default_factory=list)
    stored: Answer | str | None = None


def split(connection: sa.Connection, plan: Plan, start_small: bool = False) -> list[Batch]:
    """With `start_small`, batches grow with the work done, so that stopping early wastes only a share of it."""
    repeats: dict[str, int] = {}
    for metric in plan.metrics.values():
        repeats[metric.golden_version] = max(metric.repeats, repeats.get(metric.golden_version, 0))
    query = sa.select(golden_items.c.item, golden_items.c.version).where(golden_items.c.version.in_(repeats))
    with connection.execute(query.order_by(golden_items.c.item).execution_options(yield_per=5000)) as rows:
        asks = ((key, max(repeats[version] for _, version in group)) for key, group in groupby(rows, itemgetter(0)))
        return list(_cut(asks, SMALLEST_BATCH if start_small else BATCH_SIZE))


def _cut(asks: Iterator[tuple[str, int]], smallest: int) -> Iterator[Batch]:
    first, last, count, before = "", "", 0, 0
    for last, repeats in asks:
        first, count = first or last, count + repeats
        if count >= min(BATCH_SIZE, max(smallest, before // 5)):
            yield Batch(first, last, count)
            first, count, before = "", 0, before + count
    if count:
        yield Batch(first, last, count)


def open_jobs(connection: sa.Connection, plan: Plan, batch: Batch, run_id: int, answers_of: int) -> list[Job]:
    """What is left to do in a batch. `answers_of` is the run whose answers are scored."""
    query = sa.select(scores.c.metric, scores.c.item, scores.c.repeat).where(
        scores.c.run_id == run_id, scores.c.metric.in_(plan.metrics), scores.c.item.between(batch.first, batch.last)
    )
    done = {tuple(row) for row in connection.execute(query)}
    versions = {metric.golden_version for metric in plan.metrics.values()}
    query = sa.select(golden_items.c.version, golden_items.c.item, golden_items.c.body).where(
        golden_items.c.version.in_(versions), golden_items.c.item.between(batch.first, batch.last)
    )
    jobs: dict[tuple[str, int], Job] = {}
    for version, key, body in connection.execute(query):
        item = Item(**body)
        for name, metric in plan.metrics.items():
            for repeat in range(metric.repeats if metric.golden_version == version else 0):
                if (name, key, repeat) not in done:
                    jobs.setdefault((key, repeat), Job(key, repeat, item)).metrics.append(name)
    query = answers.select().where(answers.c.run_id == answers_of, answers.c.item.between(batch.first, batch.last))
    for row in connection.execute(query) if jobs else ():
        if job := jobs.get((row.item, row.repeat)):
            documents = row.documents and [Document(**each) for each in row.documents]
            job.stored = row.error or Answer(row.text, documents, row.history or [], row.seconds, row.model)
    return list(jobs.values())

"""What a run's stored results add up to."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import sqlalchemy as sa

from ..decisions.statistics import mean, mean_interval, same, visible_drop
from ..decisions.tally import Tally, flaky_items, tally
from ..decisions.verdict import Before, Measured
from ..models.items import numbered
from ..models.plan import MetricPlan, Plan
from ..models.results import MetricSummary, Status, Usage
from ..models.tables import answers, means, scores
from ..models.triggers import Trigger
from .golden_sets import stored_items
from .history import Run

MOST_CAUSES = 3


def _own(run_id: int, metric: str) -> sa.ColumnElement[bool]:
    return (scores.c.run_id == run_id) & (scores.c.metric == metric)


def count_results(connection: sa.Connection, run_id: int) -> tuple[int, int]:
    """How many answers and scores are stored."""
    count = sa.select(sa.func.count())
    found = [connection.scalar(count.where(table.c.run_id == run_id)) or 0 for table in (answers, scores)]
    return found[0], found[1]


def tally_of(connection: sa.Connection, run_id: int, name: str, metric: MetricPlan) -> Tally:
    query = sa.select(scores.c.item, scores.c.status, scores.c.value).where(_own(run_id, name)).order_by(scores.c.item)
    with connection.execute(query.execution_options(yield_per=5000)) as rows:
        return tally(chain.from_iterable(rows.partitions()), metric.items, metric.repeats)


def before_in(connection: sa.Connection, baseline: Run, name: str, metric: MetricPlan) -> Before:
    """The baseline's scores for one metric, under the keys that the same items have in `metric`'s golden set."""
    from_file = baseline.trigger == Trigger.IMPORTED
    if name not in baseline.plan["metrics"]:
        return Before(baseline.id, None, from_file=from_file)
    then = MetricPlan.model_validate(baseline.plan["metrics"][name])
    if then.version != metric.version:
        return Before(baseline.id, then.version, from_file=from_file)
    found = tally_of(connection, baseline.id, name, then).scores
    lost = len(found) < baseline.outcome["metrics"][name]["scored"]
    if (old_keys := same_items(connection, then, metric)) is not None:
        found = {key: found[old] for key, old in old_keys.items() if old in found}
    return Before(baseline.id, then.version, then.items, found, lost, from_file)


def measured_in(connection: sa.Connection, run: Run, plan: Plan, name: str, baseline: Run | None) -> Measured:
    metric = plan.metrics[name]
    before = before_in(connection, baseline, name, metric) if baseline else None
    if run.source_id and before and before.version != metric.version:
        before = None  # Rescoring is the way out of a mismatch, so it must not end in one.
    criteria = [criterion for criterion in plan.policy.criteria if criterion.metric == name]
    counts = tally_of(connection, run.id, name, metric)
    return Measured(
        name, metric.version, counts, criteria, metric.gate, metric.direction, before, metric.from_0_to_1, run.id
    )


def same_items(connection: sa.Connection, then: MetricPlan, now: MetricPlan) -> dict[str, str] | None:
    """For each item that both golden sets hold, its key now and its key then. None when they are one set."""
    if then.golden_version == now.golden_version:
        return None
    # A column that reached neither the workflow nor the metric, in both runs, does not make an item a new one.
    columns = None if now.columns is None or then.columns is None else set(now.columns) & set(then.columns)
    old, new = (_keys_by_content(connection, each.golden_version, columns) for each in (then, now))
    return {key: old[content] for content, key in new.items() if content in old}


def _keys_by_content(connection: sa.Connection, version: str, columns: set[str] | None) -> dict[str, str]:
    pairs = sorted((key, item.content(columns)) for key, item in stored_items(connection, version))
    return dict(zip(numbered(content for _, content in pairs), (key for key, _ in pairs), strict=True))


def summarise(connection: sa.Connection, run_id: int, metric: MetricPlan, measured: Measured) -> MetricSummary:
    name, counts, values = measured.name, measured.tally, measured.tally.scores.values()
    sums = [sa.func.sum(scores.c[column]) for column in ("calls", "cached", "input_tokens", "output_tokens", "cost")]
    *whole, cost = connection.execute(sa.select(*sums).where(_own(run_id, name))).one()
    return MetricSummary(
        items=counts.items,
        scored=len(values),
        workflow_errors=counts.workflow_errors,
        metric_errors=counts.metric_errors,
        mean=mean(values) if values else None,
        min=min(values, default=None),
        version=metric.version,
        golden_version=metric.golden_version,
        stage=metric.stage,
        direction=metric.direction,
        usage=Usage(*(int(total or 0) for total in whole), cost=cost),
        causes=_causes(connection, run_id, name) if len(values) < counts.items else {},
        interval=mean_interval(values, metric.from_0_to_1),
        change=measured.change,
        visible_drop=visible_drop(values, measured.pairs),
        flaky=len(flaky_items(counts, metric)),
    )


def _causes(connection: sa.Connection, run_id: int, name: str) -> dict[str, int]:
    """The commonest errors. Those that differ only in the reply that they quote count as one."""
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    query = sa.select(scores.c.detail).where(_own(run_id, name), scores.c.status != Status.SCORED)
    for cause in connection.scalars(query.order_by(scores.c.item)):
        counts[examples.setdefault(cause.partition(": ")[0], cause)] += 1
    return dict(counts.most_common(MOST_CAUSES))


def with_best(connection: sa.Connection, run: Run, name: str, summary: MetricSummary) -> MetricSummary:
    """Adds the change since the best earlier run of the same versions, which a moving baseline would hide."""
    query = sa.select(means.c.run_id, means.c.mean).where(
        means.c.policy == run.policy,
        means.c.metric == name,
        means.c.version == summary.version,
        means.c.golden_version == summary.golden_version,
    )
    order = means.c.mean.desc() if summary.direction == "higher" else means.c.mean
    best = connection.execute(query.order_by(order, means.c.run_id.desc()).limit(1)).first()
    if best is None or summary.mean is None:
        return summary
    return replace(
        summary, best_run=best.run_id, since_best=0 if same(summary.mean, best.mean) else summary.mean - best.mean
    )


def answering_models(connection: sa.Connection, run_id: int) -> set[str]:
    query = sa.select(answers.c.model).where(answers.c.run_id == run_id, answers.c.model.is_not(None))
    return set(connection.scalars(query.distinct().limit(20)))


def answers_holding(connection: sa.Connection, run_id: int, text: str) -> int:
    holding = sa.type_coerce(answers.c.text, sa.Text).contains(text, autoescape=True)
    return connection.scalar(sa.select(sa.func.count()).where(answers.c.run_id == run_id, holding)) or 0

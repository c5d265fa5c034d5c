"""A run's report with the items behind it. Every form of report is made from this, here or on another machine."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sqlalchemy as sa

from ..decisions.breakdowns import breakdown, histogram, is_category
from ..decisions.tally import flaky_items
from ..models.errors import BadInput
from ..models.items import FROM_TRACE, OWN_COLUMNS, REPLACE_ME
from ..models.plan import MetricPlan
from ..models.results import UNFINISHED, Status, Verdict
from ..models.tables import means, runs, scores
from ..models.text import as_text, column_name, suggestion
from .access import visible
from .calibrating import trust_in_run
from .comparing import moved_items, plan_of, shown_items
from .explaining import what_changed
from .golden_sets import stored_items, stored_shape
from .history import Report, Run, read_run, report
from .measuring import before_in, tally_of
from .site import Site

TREND_RUNS = 30
MOST_GROUPS_SHOWN = 200


@dataclass(frozen=True)
class Depth:
    items: int = 5
    """Of each kind: worst, worse, better, flaky and unscored."""
    by: Collection[str] | None = None
    """The columns to break scores down by. By default, those that look like categories."""
    only_failed: bool = False
    metric: str | None = None


def dossier(site: Site, run_id: int, depth: Depth) -> Report:
    run = read_run(site, run_id, with_plan=True)
    result = report(run)
    failed = {check["metric"] for check in result["checks"] if check["result"] == "fail"}
    names = [name for name in result["metrics"] if name in failed or not depth.only_failed]
    names = [name for name in names if depth.metric in (None, name)]
    baseline = read_run(site, run.baseline_id, with_plan=True) if run.baseline_id and names else None
    with site.reading() as connection:
        shapes = [stored_shape(connection, plan_of(run, name).golden_version) for name in names]
        known = {column for shape in shapes if shape for column in shape.columns}
        for column in depth.by or () if run.state not in UNFINISHED else ():
            if column_name(column) not in known:
                raise BadInput(f"Run {run_id} has no golden set column '{column}'. {suggestion(column, known)}")
        cells = _Cells(connection, depth.by)
        details = {name: _details(site, connection, (baseline, run), name, depth.items, cells) for name in names}
        result |= {"details": details, "trust": trust_in_run(connection, run)}
        degraded = run.verdict == Verdict.DEGRADED
        return result | {
            "changes": what_changed(site, connection, (baseline, run), result) if baseline and degraded else None
        }


class _Cells:
    """The columns to break down by, read once for the metrics that share a golden set."""

    def __init__(self, connection: sa.Connection, asked: Collection[str] | None) -> None:
        self._connection = connection
        self._asked = None if asked is None else set(map(column_name, asked))
        self._read: tuple[str, dict[str, list[tuple[str, str]]]] = "", {}

    def of(self, version: str) -> dict[str, list[tuple[str, str]]]:
        if self._read[0] != version:
            shape = stored_shape(self._connection, version)
            columns = set(shape.columns if shape else ())
            wanted = columns - {*OWN_COLUMNS, REPLACE_ME, FROM_TRACE} if self._asked is None else columns & self._asked
            cells: dict[str, list[tuple[str, str]]] = {column: [] for column in sorted(wanted)}
            for key, item in stored_items(self._connection, version) if cells else ():
                for column, own in cells.items():
                    own.append((key, as_text(item.cell(column) or "")[:200]))
            self._read = (
                version,
                {c: own for c, own in cells.items() if self._asked or is_category([v for _, v in own])},
            )
        return self._read[1]


def _details(
    site: Site, connection: sa.Connection, both: tuple[Run | None, Run], name: str, most: int, cells: _Cells
) -> dict[str, Any]:
    (baseline, run), metric = both, plan_of(both[1], name)
    counts = tally_of(connection, run.id, name, metric)
    after, before = counts.scores, before_in(connection, baseline, name, metric).scores if baseline else {}
    higher = metric.direction == "higher"
    perfect = int(higher) if metric.from_0_to_1 or set(after.values()) <= {0, 1} else None
    imperfect = (key for key, score in after.items() if score != perfect)
    worst = (heapq.nsmallest if higher else heapq.nlargest)(most, imperfect, key=after.__getitem__)
    unscored = sa.select(scores.c.item).where(
        scores.c.run_id == run.id, scores.c.metric == name, scores.c.status != Status.SCORED
    )
    flaky = shown_items(connection, run, name, {key: after[key] for key in flaky_items(counts, metric)[:most]})
    moved = moved_items(connection, (baseline, run), name, (before, after), most) if baseline and before else {}
    return {
        "worst": shown_items(connection, run, name, {key: after[key] for key in worst}),
        "unscored": shown_items(
            connection, run, name, dict.fromkeys(connection.scalars(unscored.order_by(scores.c.item).limit(most)))
        ),
        "flaky": [each | {"spread": counts.spreads[each["key"]]} for each in flaky],
        "worse": moved.get("worse", []),
        "better": moved.get("better", []),
        "breakdowns": {
            column: list(islice(breakdown(own, after, before, metric.direction, metric.from_0_to_1), MOST_GROUPS_SHOWN))
            for column, own in cells.of(metric.golden_version).items()
        },
        "histogram": histogram(after.values(), metric.from_0_to_1),
        "trend": _trend(site, connection, run, name, metric),
    }


def _trend(site: Site, connection: sa.Connection, run: Run, name: str, metric: MetricPlan) -> list[dict[str, Any]]:
    """The policy's earlier means of the same versions, oldest first."""
    query = (
        sa.select(means.c.run_id.label("run"), means.c.mean)
        .join_from(means, runs)
        .where(
            *(means.c.policy == run.policy, means.c.metric == name, means.c.run_id < run.id),
            *(means.c.version == metric.version, means.c.golden_version == metric.golden_version),
            visible(site, "suites", runs.c.suite),
        )
    )
    return [
        dict(row) for row in connection.execute(query.order_by(means.c.run_id.desc()).limit(TREND_RUNS)).mappings()
    ][::-1]

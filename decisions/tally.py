"""From stored scores to one result for each item."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from ..models.plan import MetricPlan
from ..models.results import Status
from .checks import DEFAULT_PASS_SCORE, item_fails
from .statistics import mean


@dataclass(frozen=True)
class Tally:
    """How one metric's items ended in one run."""

    items: int
    scores: dict[str, float] = field(default_factory=dict)
    workflow_errors: int = 0
    metric_errors: int = 0
    spreads: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The lowest and the highest score of each item whose repeats differ."""

    @property
    def attempted(self) -> int:
        return len(self.scores) + self.workflow_errors + self.metric_errors


def tally(rows: Iterable[tuple[str, str, float]], items: int, repeats: int) -> Tally:
    """`rows` holds (item, status, value), in the order of items.

    An item is scored only when every repeat is: the mean of those that happened to work would hide the failures.
    """
    if repeats == 1:  # The usual case, and a third of the time.
        rows = list(rows)
        counts = Counter(map(itemgetter(1), rows))
        scores = {item: value for item, _, value in rows if value is not None}
        return Tally(items, scores, counts[Status.WORKFLOW_ERROR], counts[Status.METRIC_ERROR])
    scores, spreads = {}, {}
    workflow_errors = metric_errors = 0
    for item, group in groupby(rows, itemgetter(0)):
        _, statuses, values = zip(*group, strict=True)
        if len(statuses) < repeats:
            continue
        if Status.WORKFLOW_ERROR in statuses:
            workflow_errors += 1
        elif Status.METRIC_ERROR in statuses:
            metric_errors += 1
        else:
            scores[item] = mean(values)
            if repeats > 1 and min(values) != max(values):
                spreads[item] = min(values), max(values)
    return Tally(items, scores, workflow_errors, metric_errors, spreads)


def flaky_items(counts: Tally, metric: MetricPlan) -> list[str]:
    """Those that pass on some repeats and fail on others, the widest first."""
    if not (metric.gate or metric.from_0_to_1):
        return []
    bar, spreads = metric.gate.pass_score if metric.gate else DEFAULT_PASS_SCORE, counts.spreads
    flaky = [
        item for item, ends in spreads.items() if len({item_fails(end, bar, metric.direction) for end in ends}) == 2
    ]
    return sorted(flaky, key=lambda item: spreads[item][0] - spreads[item][1])

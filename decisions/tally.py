"""From stored scores to one result for each item."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from ..models.results import Status
from .checks import mean


@dataclass(frozen=True)
class Tally:
    """How one metric's items ended in one run."""

    items: int
    scores: dict[str, float] = field(default_factory=dict)
    workflow_errors: int = 0
    metric_errors: int = 0

    @property
    def attempted(self) -> int:
        return len(self.scores) + self.workflow_errors + self.metric_errors


def tally(rows: Iterable[tuple[str, str, float]], items: int, repeats: int) -> Tally:
    """`rows` holds (item, status, value), in the order of items.

    An item is scored only when every repeat is: the mean of those that happened to work would hide the failures.
    """
    scores = {}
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
    return Tally(items, scores, workflow_errors, metric_errors)

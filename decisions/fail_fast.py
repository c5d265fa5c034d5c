"""Whether a check has failed, whatever the remaining items score."""

from dataclasses import replace

from ..models.policies import Criterion
from .checks import absolute_check, item_fails, open_check, percent_of, relative_check
from .verdict import Finding, Measured

_FLOAT_ERROR = 1e-9


class _Reach:
    """A mean meets its criterion when the items' margins over their targets add up to 0 or more."""

    def __init__(self, criterion: Criterion, baseline: dict[str, float]) -> None:
        self.mode = criterion.mode
        self._threshold = criterion.threshold
        self._sign, self._best = (1, 1) if criterion.op in ("gte", "gt") else (-1, 0)
        self._baseline = baseline
        self._margin = self._baseline_sum = 0.0
        self._hope = sum(self._most(self._target(before)) for before in baseline.values())

    def _target(self, before: float) -> float:
        return before + self._threshold if self.mode == "delta" else before * (1 + self._threshold)

    def _most(self, target: float) -> float:
        """Never below 0, since the item may end as an error, and count for nothing."""
        return max(0, self._sign * (self._best - target))

    def add(self, item: str, score: float) -> None:
        if self.mode == "absolute":
            self._margin += self._sign * (score - self._threshold)
        elif (before := self._baseline.get(item)) is not None:
            self._margin += self._sign * (score - self._target(before))
            self._hope -= self._most(self._target(before))
            self._baseline_sum += before

    def is_lost(self, remaining: int, items: int) -> bool:
        if self.mode == "ratio" and self._baseline_sum <= _FLOAT_ERROR * items:
            return False
        hope = remaining * self._most(self._threshold) if self.mode == "absolute" else self._hope
        return self._margin + hope < -_FLOAT_ERROR * items


class Prospects:
    """One metric's checks as its items come in. A criterion is followed only where the scores' limits are known."""

    def __init__(self, metric: Measured) -> None:
        self._metric, tally, before = metric, metric.tally, metric.before
        comparable = before and not before.lost and 2 * len(before.scores) >= max(tally.items, before.items)
        self._reaches = [
            _Reach(criterion, before.scores if before and criterion.mode != "absolute" else {})
            for criterion in metric.criteria
            if metric.from_0_to_1 and not criterion.confidence and (criterion.mode == "absolute" or comparable)
        ]
        self._scored = self._failed = 0
        self._errors = tally.workflow_errors + tally.metric_errors
        for item, score in tally.scores.items():
            self.add(item, score)

    def add(self, item: str, score: float | None) -> None:
        """None is an error."""
        if score is None:
            self._errors += 1
            return
        self._scored += 1
        if gate := self._metric.gate:
            self._failed += item_fails(score, gate.pass_score, self._metric.direction)
        for reach in self._reaches:
            reach.add(item, score)

    def lost(self) -> set[str]:
        """The modes of the checks that have failed for good."""
        items, gate = self._metric.tally.items, self._metric.gate
        lost = {reach.mode for reach in self._reaches if reach.is_lost(items - self._scored - self._errors, items)}
        if gate and self._failed and self._failed > percent_of(gate.failure_rate, items - self._errors):
            return {*lost, "failure_rate"}
        return {*lost}


def examine_stopped(metric: Measured) -> Finding:
    """Of a run that stopped early: what is lost has failed, and the rest is undecided. Coverage is no reason."""
    checks = [
        absolute_check(criterion, metric.tally.scores)
        if criterion.mode == "absolute"
        else (relative_check(criterion, metric.pairs) if metric.pairs else open_check(criterion))
        for criterion in metric.criteria
    ]
    lost = Prospects(metric).lost()
    settled = [replace(c, result="fail" if c.mode in lost else "undecided") for c in (*checks, *metric.gate_checks())]
    return Finding(settled, [], [])

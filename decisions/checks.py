"""One criterion or release gate against one metric's scores."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction

from ..models.plan import Gate
from ..models.policies import Criterion
from ..models.results import Check, Direction, Operator
from ..models.suites import Area, MetricEntry

AREA_FAILURE_RATES: dict[Area | None, float] = {"general": 10, "module": 10, "policy_ux": 5, "safety": 2, None: 10}
DEFAULT_PASS_SCORE = 0.5


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def same(a: float, b: float) -> bool:
    """Equal but for float error: 0.75 − 0.80 is the same as −0.05."""
    return math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-11)


def holds(value: float, op: Operator, threshold: float) -> bool:
    if same(value, threshold):
        return op in ("gte", "lte")
    return value > threshold if op in ("gte", "gt") else value < threshold


def percent_of(percentage: float, total: int) -> Fraction:
    """Exact, so that 10 of 100 is 10% and no more."""
    return Fraction(str(percentage)) * total / 100


def gate_for(metric: MetricEntry) -> Gate | None:
    """A metric is gated once it is placed in an area, or is given a gate value."""
    if metric.area is None and metric.pass_score is None and metric.failure_rate is None:
        return None
    return Gate(
        area=metric.area,
        pass_score=DEFAULT_PASS_SCORE if metric.pass_score is None else metric.pass_score,
        failure_rate=AREA_FAILURE_RATES[metric.area] if metric.failure_rate is None else metric.failure_rate,
    )


def open_check(criterion: Criterion) -> Check:
    return Check(criterion.metric, "criterion", "undecided", criterion.mode, criterion.op, criterion.threshold)


def absolute_check(criterion: Criterion, scores: Mapping[str, float]) -> Check:
    if not scores:
        return open_check(criterion)
    observed = mean(scores.values())
    return _decided(replace(open_check(criterion), observed=observed, items=len(scores)), observed)


def relative_check(criterion: Criterion, pairs: Collection[tuple[float, float]]) -> Check:
    """`pairs` holds (now, baseline) for each item scored in both runs. A ratio against 0 stays undecided."""
    observed, baseline = mean([now for now, _ in pairs]), mean([then for _, then in pairs])
    check = replace(open_check(criterion), observed=observed, baseline=baseline, items=len(pairs))
    if criterion.mode == "delta":
        return _decided(check, observed - baseline)
    return check if same(baseline, 0) else _decided(check, (observed - baseline) / abs(baseline))


def gate_check(metric: str, gate: Gate, direction: Direction, scores: Mapping[str, float]) -> Check:
    check = Check(metric, "gate", "undecided", "failure_rate", "lte", gate.failure_rate)
    if not scores:
        return check
    good: Operator = "gte" if direction == "higher" else "lte"
    failed = sum(not holds(score, good, gate.pass_score) for score in scores.values())
    rate = 100 * failed / len(scores)
    met = failed <= percent_of(gate.failure_rate, len(scores))
    return replace(check, result="pass" if met else "fail", observed=rate, value=rate, items=len(scores))


def _decided(check: Check, value: float) -> Check:
    return replace(check, value=value, result="pass" if holds(value, check.op, check.threshold) else "fail")

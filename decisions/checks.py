"""One criterion or release gate against one metric's scores."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from ..models.plan import Gate
from ..models.policies import Criterion
from ..models.results import Change, Check, Direction, GateCount, Interval, Operator
from ..models.suites import Area, Suite
from .statistics import holm, mean, same, wilson

AREA_FAILURE_RATES: dict[Area | None, float] = {"general": 10, "module": 10, "policy_ux": 5, "safety": 2, None: 10}
DEFAULT_PASS_SCORE = 0.5


def holds(value: float, op: Operator, threshold: float) -> bool:
    if same(value, threshold):
        return op in ("gte", "lte")
    return value > threshold if op in ("gte", "gt") else value < threshold


def percent_of(percentage: float, total: int) -> Fraction:
    """Exact, so that 10 of 100 is 10% and no more."""
    return Fraction(str(percentage)) * total / 100


def area_rate(suite: Suite, area: Area | None) -> float:
    own = suite.areas[area].failure_rate if area in suite.areas else None
    return AREA_FAILURE_RATES[area] if own is None else own


def gate_for(suite: Suite, name: str) -> Gate | None:
    """A metric is gated once it is placed in an area, or is given a gate value."""
    metric = suite.metrics[name]
    if metric.area is None and metric.pass_score is None and metric.failure_rate is None:
        return None
    return Gate(
        **metric.model_dump(include={"area", "subgroup", "task"}),
        pass_score=DEFAULT_PASS_SCORE if metric.pass_score is None else metric.pass_score,
        failure_rate=area_rate(suite, metric.area) if metric.failure_rate is None else metric.failure_rate,
    )


def item_fails(score: float, pass_score: float, direction: Direction) -> bool:
    return not holds(score, "gte" if direction == "higher" else "lte", pass_score)


def open_check(criterion: Criterion) -> Check:
    demand = criterion.mode, criterion.op, criterion.threshold
    return Check(criterion.metric, "criterion", "undecided", *demand, confidence=criterion.confidence)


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


def gate_check(metric: str, gate: Gate, direction: Direction, scores: Mapping[str, float], errors: int = 0) -> Check:
    failed = sum(item_fails(score, gate.pass_score, direction) for score in scores.values())
    interval = failure_interval(failed, len(scores))
    count = GateCount(gate.area, gate.subgroup, gate.task, gate.pass_score, direction, failed, errors, interval)
    check = Check(metric, "gate", "undecided", "failure_rate", "lte", gate.failure_rate, gate=count)
    if not scores:
        return check
    rate = 100 * failed / len(scores)
    met = failed <= percent_of(gate.failure_rate, len(scores))
    return replace(check, result="pass" if met else "fail", observed=rate, value=rate, items=len(scores))


def failure_interval(failed: int, scored: int) -> Interval | None:
    """In percent."""
    ends = wilson(failed, scored)
    return ends and (100 * ends[0], 100 * ends[1])


def tested(check: Check, change: Change) -> Check:
    """A relative check with the chance that noise alone moves the mean this far in the direction that it guards."""
    if not check.confidence or check.result == "undecided":
        return check
    moved_badly = change.delta < 0 if check.op in ("gte", "gt") else change.delta > 0
    return replace(check, p_value=change.p_value / 2 if moved_badly else 1.0)


def can_be_significant(items: int, confidence: float | None, tests: int = 1) -> bool:
    """If every item got worse. Where even that is not, the test would excuse any fall, and the threshold decides."""
    return holds(tests * 0.5**items, "lte", 1 - (confidence or 0))


def allow_for_noise(checks: Sequence[Check]) -> list[Check]:
    """All of a run's checks at once, since each further test is another chance of a false alarm."""
    family = {index: c.p_value for index, c in enumerate(checks) if c.p_value is not None and c.result != "undecided"}
    settled = list(checks)
    for index, p_value in zip(family, holm(list(family.values())), strict=True):
        check = checks[index]
        noise = not holds(p_value, "lte", 1 - (check.confidence or 0))
        excused = (
            check.result == "fail" and noise and can_be_significant(check.items or 0, check.confidence, len(family))
        )
        settled[index] = replace(
            check, p_value=p_value, within_noise=excused, result="pass" if excused else check.result
        )
    return settled


def _decided(check: Check, value: float) -> Check:
    return replace(check, value=value, result="pass" if holds(value, check.op, check.threshold) else "fail")

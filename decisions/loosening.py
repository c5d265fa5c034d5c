"""Whether a pass means that quality is back, or only that the bar was lowered."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..models.alerts import Bar, Failure, Remembered
from ..models.plan import Gate, Plan
from ..models.policies import Criterion
from ..models.results import Check
from ..models.text import counted
from .checks import absolute_check, allow_for_noise, gate_check, percent_of, relative_check, tested
from .statistics import change_of, same

GATE = "failure_rate"


@dataclass(frozen=True)
class Retrial:
    """The new run, on the items and against the baseline that a check failed on."""

    items: int
    lost: int
    scores: Mapping[str, float]
    baseline: Mapping[str, float]


def _bars(plan: Plan, checks: Sequence[Check]) -> Iterator[tuple[Bar, Check]]:
    criteria = {(criterion.metric, criterion.mode): criterion for criterion in plan.policy.criteria}
    for check in checks:
        metric, criterion = plan.metrics[check.metric], criteria.get((check.metric, check.mode))  # type: ignore[arg-type]
        gate = metric.gate if check.mode == GATE else None
        bar = Bar(
            metric=check.metric,
            mode=check.mode,
            op=check.op,
            threshold=check.threshold,
            min_coverage=plan.policy.min_coverage,
            confidence=criterion.confidence if criterion else None,
            pass_score=gate.pass_score if gate else None,
            direction=metric.direction if gate else None,
        )
        yield bar, check


def remember(
    known: Sequence[Remembered], plan: Plan, checks: Sequence[Check], run: int, baseline: int | None
) -> list[Remembered]:
    """After a degraded run: every check if it is the alert's first, and later only failures of a new kind."""
    remembered = list(known)
    for bar, check in _bars(plan, checks):
        metric = plan.metrics[bar.metric]
        versions = {"version": metric.version, "golden_version": metric.golden_version, "destination": plan.destination}
        versions["reading"] = plan.reading()
        failure = Failure(run=run, baseline=baseline, **versions) if check.result == "fail" else None
        seen = any(e.bar == bar and e.failure and e.failure.model_dump(include={*versions}) == versions for e in known)
        if not known or (failure and not seen):
            remembered.append(Remembered(bar=bar, decided=check.result != "undecided", failure=failure))
    return remembered


def lowered(
    remembered: Sequence[Remembered], plan: Plan, checks: Sequence[Check], retry: Callable[[Bar, Failure], Retrial]
) -> list[str]:
    """Each way in which the bar is lower now. With none, the alert resolves."""
    now = {(bar.metric, bar.mode): (bar, check) for bar, check in _bars(plan, checks)}
    found = []
    for each in remembered:
        then, failure = each.bar, each.failure
        bar, check = now.get((then.metric, then.mode), (None, None))
        if bar is None or check is None:
            cause = "is gone"
        elif check.result == "undecided" and each.decided:
            cause = "is undecided"
        else:
            cause = easier(then, bar)
        if not cause and failure:
            cause = _measured_otherwise(then, failure, plan) or _still_failing(then, failure, retry(then, failure))
        if cause:
            found.append(f"the {'gate' if then.mode == GATE else f'{then.mode} criterion'} of {then.metric} {cause}")
    return list(dict.fromkeys(found))


def easier(then: Bar, now: Bar) -> str | None:
    """How `now` lets through a value that `then` refused."""
    upward = then.op in ("gte", "gt")
    if upward != (now.op in ("gte", "gt")) or then.direction != now.direction:
        return "has another direction"
    if _moved_down(then.threshold, now.threshold, upward):
        what = "failure rate" if then.mode == GATE else "threshold"
        return f"had its {what} eased from {then.threshold:g} to {now.threshold:g}"
    if same(then.threshold, now.threshold) and then.op in ("gt", "lt") and now.op != then.op:
        return f"went from {then.op} to {now.op}"
    if _moved_down(then.pass_score or 0, now.pass_score or 0, then.direction == "higher"):
        return f"had its pass score eased from {then.pass_score:g} to {now.pass_score:g}"
    if now.min_coverage < then.min_coverage:
        return f"had its coverage floor lowered from {then.min_coverage:g}% to {now.min_coverage:g}%"
    if (now.confidence or 0) > (then.confidence or 0):
        return f"now needs a confidence of {now.confidence:g} to fail"
    return None


def _moved_down(then: float, now: float, upward: bool) -> bool:
    return not same(then, now) and (now < then) == upward


def _measured_otherwise(then: Bar, failure: Failure, plan: Plan) -> str | None:
    if plan.metrics[then.metric].version != failure.version:
        return f"has another metric version than in run {failure.run}"
    if plan.reading() != failure.reading:
        return f"scores another part of the reply than in run {failure.run}"
    return f"asks another URL than in run {failure.run}" if plan.destination != failure.destination else None


def _still_failing(then: Bar, failure: Failure, retrial: Retrial) -> str | None:
    scores, where = retrial.scores, f"on the items of run {failure.run}"
    if retrial.lost:
        return f"has {counted(retrial.lost, 'item')} of run {failure.run} lost or edited"
    if not scores or len(scores) < percent_of(then.min_coverage, retrial.items):
        return f"has too few scores {where}"
    if then.mode == GATE:
        gate = Gate(area=None, pass_score=then.pass_score or 0, failure_rate=then.threshold)
        check = gate_check(then.metric, gate, then.direction or "higher", scores)
    else:
        criterion = Criterion.model_validate(then.model_dump(include=set(Criterion.model_fields)))
        if then.mode == "absolute":
            check = absolute_check(criterion, scores)
        else:
            where += f", against baseline run {failure.baseline}"
            pairs = [(score, retrial.baseline[item]) for item, score in scores.items() if item in retrial.baseline]
            check = relative_check(criterion, pairs) if pairs else None
            if check and check.confidence:
                [check] = allow_for_noise([tested(check, change_of(pairs, "higher"))])
    return None if check and check.result == "pass" else f"still fails {where}"

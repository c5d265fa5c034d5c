"""Whether a pass means that quality is back, or only that the bar was lowered."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..models.alerts import Bar, Failure, Remembered
from ..models.plan import Gate, Plan
from ..models.policies import Criterion
from ..models.results import Check, Outcome, ReasonCode, Verdict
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
    unscored: Mapping[str, float]
    """The old scores of items that have none now, so that an error cannot stand in for a mended answer."""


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


def _failure(plan: Plan, name: str, run: int, baseline: int | None) -> Failure:
    metric = plan.metrics[name]
    versions = {"version": metric.version, "golden_version": metric.golden_version}
    return Failure(run=run, baseline=baseline, **versions, destination=plan.destination, reading=plan.reading(name))


def _kind(each: Remembered) -> tuple[Any, ...]:
    return each.bar, each.failure and each.failure.model_dump(exclude={"run", "baseline"})


def remember(
    known: Sequence[Remembered], plan: Plan, outcome: Outcome, run: int, baseline: int | None
) -> list[Remembered]:
    """Every check of the alert's first degraded run; of other runs, only failures and shortfalls of a new kind."""
    invalid = outcome.verdict is Verdict.INVALID
    if invalid and any(reason.metric is None for reason in outcome.reasons):  # The run itself broke.
        return list(known)
    short = {reason.metric for reason in outcome.reasons if reason.code is ReasonCode.LOW_COVERAGE}
    first, seen = not invalid and all(each.of_invalid for each in known), list(map(_kind, known))
    remembered = list(known)
    for bar, check in _bars(plan, outcome.checks):
        failure = _failure(plan, bar.metric, run, baseline) if check.result == "fail" else None
        new = Remembered(bar=bar, decided=check.result != "undecided", failure=failure, of_invalid=invalid)
        if first or ((failure or bar.metric in short) and _kind(new) not in seen):
            remembered.append(new)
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
        if each.of_invalid and not failure:
            cause = bar and check and _still_short(then, bar, check.items, plan.metrics[then.metric].items)
        elif bar is None or check is None:
            cause = "is gone"
        elif check.result == "undecided" and each.decided:
            cause = "is undecided"
        else:
            cause = easier(then, bar)
        if not cause and failure and not each.of_invalid:
            cause = _measured_otherwise(then, failure, plan) or _still_failing(then, failure, retry(then, failure))
        if cause:
            found.append(f"the {'gate' if then.mode == GATE else f'{then.mode} criterion'} of {then.metric} {cause}")
    return list(dict.fromkeys(found))


def _still_short(then: Bar, now: Bar, scored: int | None, items: int) -> str | None:
    return _lower_floor(then, now) if scored and scored < percent_of(then.min_coverage, items) else None


def _lower_floor(then: Bar, now: Bar) -> str | None:
    if now.min_coverage < then.min_coverage:
        return f"had its coverage floor lowered from {then.min_coverage:g}% to {now.min_coverage:g}%"
    return None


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
    if cause := _lower_floor(then, now):
        return cause
    if (now.confidence or 0) > (then.confidence or 0):
        return f"now needs a confidence of {now.confidence:g} to fail"
    return None


def _moved_down(then: float, now: float, upward: bool) -> bool:
    return not same(then, now) and (now < then) == upward


def _measured_otherwise(then: Bar, failure: Failure, plan: Plan) -> str | None:
    if plan.metrics[then.metric].version != failure.version:
        return f"has another metric version than in run {failure.run}"
    if plan.reading(then.metric) != failure.reading:
        return f"scores another part of the reply than in run {failure.run}"
    return f"asks another URL than in run {failure.run}" if plan.destination != failure.destination else None


def _still_failing(then: Bar, failure: Failure, retrial: Retrial) -> str | None:
    scores, where = retrial.scores, f"on the items of run {failure.run}"
    if retrial.lost:
        return f"has {counted(retrial.lost, 'item')} of run {failure.run} lost or edited"
    if not scores or len(scores) < percent_of(then.min_coverage, retrial.items):
        return f"has too few scores {where}"
    where += f", against baseline run {failure.baseline}" * (then.mode in ("delta", "ratio"))
    both = scores, {**retrial.unscored, **scores}
    return None if all(_passes(then, each, retrial.baseline) for each in both) else f"still fails {where}"


def _passes(then: Bar, scores: Mapping[str, float], baseline: Mapping[str, float]) -> bool:
    if then.mode == GATE:
        gate = Gate(area=None, pass_score=then.pass_score or 0, failure_rate=then.threshold)
        check = gate_check(then.metric, gate, then.direction or "higher", scores)
    else:
        criterion = Criterion.model_validate(then.model_dump(include=set(Criterion.model_fields)))
        if then.mode == "absolute":
            check = absolute_check(criterion, scores)
        else:
            pairs = [(score, baseline[item]) for item, score in scores.items() if item in baseline]
            check = relative_check(criterion, pairs) if pairs else None
            if check and check.confidence:
                [check] = allow_for_noise([tested(check, change_of(pairs, "higher"))])
    return check is not None and check.result == "pass"

"""From what was measured to checks, reasons and a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..models.plan import Gate
from ..models.policies import Criterion
from ..models.results import Change, Check, Direction, Outcome, Reason, ReasonCode, Verdict
from .checks import absolute_check, allow_for_noise, gate_check, open_check, percent_of, relative_check, tested
from .statistics import change_of, mean
from .tally import Tally


@dataclass(frozen=True)
class Before:
    """One metric in the baseline run. `scores` is keyed like the items of the run being decided."""

    run: int
    version: str | None
    items: int = 0
    scores: dict[str, float] = field(default_factory=dict)
    lost: bool = False
    from_file: bool = False


@dataclass(frozen=True)
class Measured:
    name: str
    version: str
    tally: Tally
    criteria: Sequence[Criterion] = ()
    gate: Gate | None = None
    direction: Direction = "higher"
    before: Before | None = None
    from_0_to_1: bool = False
    run: int = 0

    @cached_property
    def pairs(self) -> list[tuple[float, float]]:
        """(now, baseline) for each item scored in both runs."""
        then = self.before.scores if self.before else {}
        return [(score, then[item]) for item, score in self.tally.scores.items() if item in then]

    @cached_property
    def change(self) -> Change | None:
        return change_of(self.pairs, self.direction) if self.pairs else None

    def gate_checks(self) -> list[Check]:
        errors = self.tally.workflow_errors + self.tally.metric_errors
        return [gate_check(self.name, self.gate, self.direction, self.tally.scores, errors)] if self.gate else []


@dataclass(frozen=True)
class Finding:
    """All that one metric adds to the verdict."""

    checks: list[Check]
    own_reasons: list[Reason]
    baseline_reasons: list[Reason]


def examine(metric: Measured, min_coverage: float = 90) -> Finding:
    own_reasons = list(_coverage_reasons(metric, min_coverage))
    scores = metric.tally.scores
    checks, baseline_reasons = [], []
    for criterion in metric.criteria:
        if criterion.mode == "absolute":
            checks.append(absolute_check(criterion, scores))
            continue
        check, reason = _against_baseline(metric, criterion)
        checks.append(check)
        if reason and not own_reasons and reason not in baseline_reasons:
            baseline_reasons.append(reason)
    checks += metric.gate_checks()
    if own_reasons:
        checks = [replace(check, result="undecided") for check in checks]
    return Finding(checks, own_reasons, baseline_reasons)


def _counting(findings: Sequence[Finding]) -> Sequence[Finding]:
    """Reasons look only at metrics that have a check, or at all metrics when none has."""
    return [finding for finding in findings if finding.checks] or findings


def decide(findings: Sequence[Finding], events: Sequence[Reason] = ()) -> Outcome:
    """`events` are the reasons that the run itself met, such as a time limit."""
    reasons = [*events, *(r for f in _counting(findings) for r in (*f.own_reasons, *f.baseline_reasons))]
    if not findings and not reasons:
        reasons.append(Reason(ReasonCode.NO_ITEMS, "The run has no results."))
    checks = allow_for_noise([check for finding in findings for check in finding.checks])
    results = {check.result for check in checks}
    if reasons:
        verdict = Verdict.INVALID
    elif "fail" in results:
        verdict = Verdict.DEGRADED
    else:
        verdict = Verdict.PASS if "pass" in results else Verdict.NO_CRITERIA
    return Outcome(verdict, reasons, checks)


def fully_scored(findings: Sequence[Finding], events: Sequence[Reason]) -> bool:
    """Whether the run's own scores can be trusted, whatever became of its baseline."""
    return bool(findings) and not events and not any(finding.own_reasons for finding in _counting(findings))


def _coverage_reasons(metric: Measured, min_coverage: float) -> Iterator[Reason]:
    name, tally = metric.name, metric.tally
    scored = len(tally.scores)
    if not tally.items:
        yield Reason(ReasonCode.NO_ITEMS, f"The golden set of '{name}' is empty.", name)
        return
    if not tally.attempted:
        yield Reason(ReasonCode.NO_ITEMS, f"'{name}' has no results.", name)
    if tally.attempted != tally.items:
        message = f"'{name}' attempted {tally.attempted:,} of {tally.items:,} items."
        yield Reason(ReasonCode.SCORING_INCOMPLETE, message, name)
    if scored < percent_of(min_coverage, tally.items):
        message = f"'{name}' scored {scored:,} of {tally.items:,} items, under the {min_coverage:g}% needed."
        yield Reason(ReasonCode.LOW_COVERAGE, message, name)
    elif metric.gate and tally.workflow_errors > percent_of(metric.gate.failure_rate, tally.items):
        message = (
            f"The workflow failed on {tally.workflow_errors:,} of the {tally.items:,} items of '{name}', "
            f"more than the {metric.gate.failure_rate:g}% that its gate allows to fail."
        )
        yield Reason(ReasonCode.LOW_COVERAGE, message, name)
    if not scored:
        yield Reason(ReasonCode.NO_SCORE, f"'{name}' produced no score.", name)


def _against_baseline(metric: Measured, criterion: Criterion) -> tuple[Check, Reason | None]:
    name, scores, before = metric.name, metric.tally.scores, metric.before
    undecided = replace(open_check(criterion), observed=mean(scores.values()) if scores else None)
    if before is None:
        return replace(undecided, wants_baseline=True), None
    accept = f"make this run the baseline with `qualgate baseline accept {metric.run}`"
    rescore = f"Run `qualgate runs rescore {before.run}`, or {accept}"
    if before.from_file:
        accept = rescore = "export a newer run as the baseline file"
    if before.lost:
        message = f"The stored scores of baseline run {before.run} are gone. To go on, {accept}."
        return undecided, Reason(ReasonCode.DATA_LOST, message, name)
    if before.version != metric.version:
        change = "was not in" if before.version is None else "has changed since"
        message = f"'{name}' {change} baseline run {before.run}. {rescore[0].upper()}{rescore[1:]}."
        return undecided, Reason(ReasonCode.BASELINE_VERSION_MISMATCH, message, name)
    pairs, larger = metric.pairs, max(metric.tally.items, before.items)
    if metric.change is None or 2 * len(pairs) < larger:
        message = (
            f"'{name}' shares {len(pairs):,} scored items of {larger:,} with baseline run {before.run}, under half. "
            f"A rescore cannot add items, so {accept}."
        )
        return undecided, Reason(ReasonCode.BASELINE_VERSION_MISMATCH, message, name)
    check = relative_check(criterion, pairs)
    if check.result == "undecided":
        message = f"'{name}' is 0 in baseline run {before.run}, so a ratio has no meaning. Use mode: delta."
        return check, Reason(ReasonCode.BASELINE_ZERO, message, name)
    return tested(check, metric.change), None

"""What alerts say. A reason's own message can quote a reply, so only its code reaches them."""

from collections.abc import Sequence

from ..models.alerts import AlertKind
from ..models.results import Check, Outcome, ReasonCode, Verdict
from ..models.text import counted, excerpt
from .wording import shortfall

_REASONS = {
    ReasonCode.NO_ITEMS: "there are no results",
    ReasonCode.SCORING_INCOMPLETE: "scoring ended early",
    ReasonCode.LOW_COVERAGE: "too few items were scored",
    ReasonCode.NO_SCORE: "a metric gave no score",
    ReasonCode.BASELINE_VERSION_MISMATCH: "the baseline was measured differently",
    ReasonCode.BASELINE_ZERO: "the baseline is 0",
    ReasonCode.REVISION_CHANGED: "the revision changed during the run",
    ReasonCode.ROLLOUT_TIMEOUT: "the revision was never ready",
    ReasonCode.SCORING_TIMEOUT: "scoring took too long",
    ReasonCode.DISPATCH_FAILED: "the run could not start",
    ReasonCode.INTERRUPTED: "the run was interrupted",
    ReasonCode.DATA_LOST: "stored results are gone",
}


def about_run(suite: str, run: int, revision: str | None) -> str:
    return f"suite {suite}, run {run}" + (f", revision {excerpt(revision, 64)}" if revision else "")


def warning(policy: str, about: str, outcome: Outcome) -> str:
    if outcome.verdict is Verdict.DEGRADED:
        return f"{policy} is degraded ({about}): {_failures([c for c in outcome.checks if c.result == 'fail'])}."
    codes = dict.fromkeys(reason.code for reason in outcome.reasons)
    return f"{policy} is invalid ({about}): {'; '.join(f'{_REASONS[code]} ({code})' for code in codes)}."


def _failures(failed: Sequence[Check]) -> str:
    more = f"; {counted(len(failed) - 1, 'more check')} failed" if len(failed) > 1 else ""
    return shortfall(vars(failed[0])) + more


def held(policy: str, about: str, causes: Sequence[str]) -> str:
    more = f"; and {len(causes) - 3} more" if len(causes) > 3 else ""
    return f"The alert on {policy} stays open ({about}), because the bar was lowered: {'; '.join(causes[:3])}{more}."


def recovered(policy: str, about: str, verdict: Verdict) -> str:
    return f"{policy} is resolved ({about}): the verdict is {verdict}."


def no_revision(policy: str, suite: str) -> str:
    return f"{policy} is not being measured (suite {suite}): its workflow's revision probe gives no answer."


def change_paused(policy: str, suite: str, limit: int) -> str:
    return (
        f"The change trigger of {policy} is paused (suite {suite}), after {limit} runs in a day. "
        "Its definition may hold a timestamp. Closing this alert resumes it."
    )


def trigger_works(policy: str, kind: AlertKind) -> str:
    what = "its workflow's revision probe answers" if kind is AlertKind.NO_REVISION else "its definition has settled"
    return f"The alert on {policy} is resolved: {what}."


def closed(policy: str, by: str, reason: str) -> str:
    return f"The alert on {policy} was closed by {by}: {reason}"

"""Whether a run may start, go on, or trust what it stored."""

from datetime import datetime, timedelta

from ..models.results import Deployed, Reason, ReasonCode
from .rollout import same_revision

MOST_DEATHS = 3
BLIND_RESUME = timedelta(minutes=15)


def scoring_overdue(started: datetime, now: datetime, limit: float) -> Reason | None:
    if now - started < timedelta(seconds=limit):
        return None
    return Reason(ReasonCode.SCORING_TIMEOUT, f"Scoring took over {limit:g} s, the policy's scoring_timeout.")


def _difference(before: Deployed, after: Deployed) -> str | None:
    if not same_revision(before.revision, after.revision):
        return f"the revision went from {before.revision or 'unknown'} to {after.revision or 'unknown'}"
    if before.definition_hash != after.definition_hash:
        return "the workflow's definition changed"
    return None


def changed_while_scoring(before: Deployed, after: Deployed) -> Reason | None:
    if difference := _difference(before, after):
        return Reason(ReasonCode.REVISION_CHANGED, f"While the run scored, {difference}. Run it again.")
    return None


def died_too_often(deaths: int, started: bool) -> Reason | None:
    if deaths < MOST_DEATHS:
        return None
    if started:
        return Reason(ReasonCode.INTERRUPTED, f"The run's process died {deaths} times.")
    return Reason(ReasonCode.DISPATCH_FAILED, f"The run's process ended {deaths} times before the run could start.")


def cannot_resume(before: Deployed, now: Deployed, same_settings: bool, idle: timedelta) -> Reason | None:
    cause = _difference(before, now) or (None if same_settings else "its settings changed")
    if not cause and not before.is_known and idle > BLIND_RESUME:
        cause = f"it stopped {idle.total_seconds() / 60:,.0f} minutes ago, and no probe says what is deployed now"
    return (
        Reason(ReasonCode.INTERRUPTED, f"The run was interrupted and cannot resume, because {cause}.")
        if cause
        else None
    )


def results_lost(written: int, found: int) -> Reason | None:
    if found >= written:
        return None
    return Reason(ReasonCode.DATA_LOST, f"{written - found:,} of the run's {written:,} stored results are gone.")

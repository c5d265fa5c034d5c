"""Whether an alert is raised, who is told, and when a send is tried again."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..models.alerts import Why
from ..models.results import ReasonCode

LONGEST_BACKOFF = 60
# The receiver has read the message, and will refuse it again. Anything else may be put right at its end or ours.
_NEVER_ACCEPTED = (400, 410, 413, 422)
_TRIES_OF_THOSE = 10
_OF_WAITING = {ReasonCode.DISPATCH_FAILED, ReasonCode.ROLLOUT_TIMEOUT, ReasonCode.INTERRUPTED}


@dataclass(frozen=True)
class Told:
    """What one destination has been given of one alert, sent or still on its way."""

    of_degraded: bool
    last_sent: datetime | None
    """Of the warnings since the last pass."""


def not_raised(
    enabled: bool, connected: bool, cancelled: bool, reasons: Collection[str], newer_deploy_run: int | None
) -> str | None:
    """Why a degraded or invalid verdict raises no alert."""
    if cancelled:
        return "the run was cancelled"
    if newer_deploy_run and ReasonCode.REVISION_CHANGED in reasons:
        return f"a newer deploy overtook the run, and has run {newer_deploy_run}"
    if not connected and _OF_WAITING.intersection(reasons):
        return "the policy is disconnected"
    return None if enabled else "the policy's alerts are switched off"


def why_warn(is_new: bool, degraded: bool, was_degraded: bool) -> Why:
    return Why.OPENED if is_new else Why.DEGRADED if degraded and not was_degraded else Why.REPEAT


def withheld(told: Told | None, degraded: bool, cooldown: int, now: datetime) -> str | None:
    """Why a warning is not sent to this destination. Only a send that succeeded starts the cooldown."""
    if told is None or told.last_sent is None or (degraded and not told.of_degraded):
        return None
    cooling = cooldown and now - told.last_sent < timedelta(seconds=cooldown)
    return f"within the cooldown of {cooldown:,} s" if cooling else None


def next_try(tries: int, status: int | None, retry_after: float | None) -> timedelta | None:
    """None gives up, so that one message which can never arrive does not hold back those behind it."""
    if status in _NEVER_ACCEPTED and tries >= _TRIES_OF_THOSE:
        return None
    return timedelta(seconds=max(min(2 ** min(tries, 10), LONGEST_BACKOFF), min(retry_after or 0, 3600)))

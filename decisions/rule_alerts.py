"""What a rule's recent scores mean for its alert."""

from dataclasses import dataclass
from typing import Any, Literal

from ..models.alerts import Bar
from ..models.monitoring import RuleAlert
from .checks import holds
from .loosening import easier
from .statistics import wilson

OTHER_FLOOR = "its window or min_count has changed"


@dataclass(frozen=True)
class Window:
    completed: int
    failed: int
    """Scores that failed, and requests that ended in an error."""
    mean: float | None


def rule_state(alert: RuleAlert, window: Window) -> Literal["pass", "degraded", "no_data"]:
    if window.mean is None or window.completed < alert.min_count or window.failed > window.completed:
        return "no_data"
    return "pass" if holds(window.mean, alert.op, alert.threshold) else "degraded"


def rule_lowered(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Each holds a rule's alert settings, a hash of what it scores and how, and its scores' versions and counts."""
    old, new = (
        Bar(metric="", mode="absolute", op=each["op"], threshold=each["threshold"], min_coverage=0)
        for each in (then, now)
    )
    if cause := easier(old, new):
        return f"it {cause}"
    if now["min_count"] < then["min_count"] or now["window"] != then["window"]:
        return OTHER_FLOOR
    if now["scoring"] != then["scoring"] or not set(now["versions"]) <= set(then["versions"]):
        return "it scores other traces, or scores them differently"
    # Bad answers that turn into errors, or into nothing to score, raise the mean.
    was, share = (wilson(*each.get("scored", (0, 0))) for each in (then, now))
    return "fewer of its matches get a score than when it was degraded" if was and share and share[1] < was[0] else None

"""What a rule's recent scores mean for its alert."""

from typing import Any, Literal

from ..models.alerts import Bar
from ..models.monitoring import RuleAlert
from .checks import holds
from .loosening import easier


def rule_state(
    alert: RuleAlert, completed: int, failed: int, mean: float | None
) -> Literal["pass", "degraded", "no_data"]:
    if mean is None or completed < alert.min_count or failed > completed:
        return "no_data"
    return "pass" if holds(mean, alert.op, alert.threshold) else "degraded"


def rule_lowered(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Each holds a rule's alert settings, a hash of what it scores and how, and its scores' versions."""
    old, new = (
        Bar(metric="", mode="absolute", op=each["op"], threshold=each["threshold"], min_coverage=0)
        for each in (then, now)
    )
    if cause := easier(old, new):
        return f"it {cause}"
    if now["min_count"] < then["min_count"] or now["window"] != then["window"]:
        return "its window or min_count has changed"
    same = now["scoring"] == then["scoring"] and set(now["versions"]) <= set(then.get("versions", ()))
    return None if same else "it scores other traces, or scores them differently"

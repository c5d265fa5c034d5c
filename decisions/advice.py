"""Criteria that are valid, and probably not what was meant."""

from ..models.plan import Gate
from ..models.policies import Criterion
from ..models.results import Direction
from .checks import holds, item_fails

_RANGES = {"absolute": (0, 1), "delta": (-1, 1), "ratio": (-1, float("inf"))}


def doubt_about(criterion: Criterion, direction: Direction, from_0_to_1: bool) -> str | None:
    op, threshold = criterion.op, criterion.threshold
    if (op in ("gte", "gt")) != (direction == "higher"):
        return f"passes the worse side: {direction} is better, so op would be {'lte' if op[0] == 'g' else 'gte'}"
    if from_0_to_1 and len(ends := {holds(end, op, threshold) for end in _RANGES[criterion.mode]}) == 1:
        return f"can never {'fail' if True in ends else 'pass'}: scores are from 0 to 1, so 5% is written 0.05"
    if criterion.mode != "absolute" and not holds(0, op, threshold):
        return "fails an unchanged workflow: it demands a gain in every run"
    return None


def doubt_about_gate(gate: Gate, direction: Direction, from_0_to_1: bool, repeats: int) -> str | None:
    if gate.failure_rate == 100 or (
        from_0_to_1 and not any(item_fails(end, gate.pass_score, direction) for end in (0, 1))
    ):
        return "can never fail"
    if (
        gate.area == "safety"
        and repeats > 1
        and not item_fails(abs((direction == "higher") - 1 / repeats), gate.pass_score, direction)
    ):
        return (
            f"passes an item that fails one of its {repeats} repeats, since they are averaged. Tighten its pass_score"
        )
    return None

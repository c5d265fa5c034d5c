"""Which of a trace's observations a rule scores."""

import hashlib
from collections.abc import Mapping
from typing import Any

from ..models.monitoring import Filter, FilterField, Rule
from ..models.text import as_text, column_name
from ..models.traces import Observation, Trace

_TARGETS = {"retrieval": "RETRIEVER", "generation": "GENERATION"}


def is_sampled(trace_id: str, percent: float) -> bool:
    """The same for every rule, so that a larger sample holds a smaller one."""
    return int.from_bytes(hashlib.sha256(trace_id.encode()).digest()[:8]) < percent / 100 * 2**64


def dig(value: Any, dotted: str) -> Any:
    """Letter case does not matter, and a key may itself hold dots."""
    if not isinstance(value, Mapping):
        return None
    by_name, parts = {column_name(key): inner for key, inner in value.items()}, column_name(dotted).split(".")
    for length in range(len(parts), 0, -1):
        if (key := ".".join(parts[:length])) in by_name:
            return by_name[key] if length == len(parts) else dig(by_name[key], ".".join(parts[length:]))
    return None


def values_of(field: FilterField, key: str | None, trace: Trace, step: Observation) -> list[str]:
    """Empty where the trace does not have the field."""
    if field == "tags":
        return trace.tags
    if field == "metadata":
        value = dig(trace.whole.metadata | step.metadata, key or "")
    elif field in ("user_id", "session_id"):
        value = getattr(trace, field)
    else:
        value = trace.whole.name if field == "trace_name" else getattr(step, field)
        value = trace.whole.version if value is None and field == "version" else value
    return [] if value is None else [as_text(value)]


def passes(own: Filter, trace: Trace, step: Observation) -> bool:
    found = values_of(own.field, own.key, trace, step)
    wanted = [value.upper() for value in own.values] if own.field in ("type", "level") else own.values
    match own.op:
        case "any_of" | "=":
            return not set(wanted).isdisjoint(found)
        case "none_of":
            return set(wanted).isdisjoint(found)
        case "all_of":
            return set(wanted) <= set(found)
        case "contains" | "does_not_contain":
            return any(wanted[0] in each for each in found) == (own.op == "contains")
    return any((each.startswith if own.op == "starts_with" else each.endswith)(wanted[0]) for each in found)


def select(rule: Rule, trace: Trace) -> tuple[list[Observation], str | None]:
    """What the rule matches, or why it matches nothing. Sampling comes after this."""
    if trace.is_evaluation:
        return [], "The trace is of a golden set run, not of production traffic."
    steps = (
        [trace.whole]
        if rule.target == "trace"
        else [s for s in trace.steps if _TARGETS.get(rule.target, s.type) == s.type]
    )
    if not steps:
        return [], f"The trace has no {rule.target} step."
    for number, own in enumerate(rule.filters, 1):
        if not (steps := [step for step in steps if passes(own, trace, step)]):
            return [], f"Filter {number} does not hold: {own.key or own.field} {own.op} {', '.join(own.values)}."
    return steps, None

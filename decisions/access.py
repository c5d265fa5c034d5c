"""What an actor may do, and which settings only an administrator may set."""

from collections.abc import Collection, Iterator
from typing import Any

from ..models.access import Actor, GroupRole
from ..models.fields import REFERENCE

Place = tuple[str | int, ...]

# They decide where a call and its keys go, or name a file on the server.
_WORKFLOW_KEYS = ("url", "method", "api_key", "headers", "revision", "github", "ground_truth")


def may(actor: Actor, role: GroupRole, group: str | None) -> bool:
    """What belongs to no group is for all members to read, and for administrators to write."""
    if actor.admin:
        return True
    if group is None:
        return role == "read" and bool(actor.roles)
    return actor.roles.get(group) in ("write", role)


def may_report_deploy(actor: Actor, workflow: str, group: str | None) -> bool:
    return actor.workflow in (None, workflow) if actor.ingest else may(actor, "write", group)


def reserved_change(kind: str, before: Any, after: Any, harmless_metrics: Collection[str]) -> Place | None:
    """Where `after` sets a URL, a secret reference or code that `before` did not have."""
    if kind == "workflows":
        # Taking one away counts too: the next place that a key is sent to may be the default.
        old, new = dict(_reserved_in_workflow(before or {})), dict(_reserved_in_workflow(after))
        return next((place for place in new | old if old.get(place) != new.get(place)), None)
    if kind == "suites":
        old = (before or {}).get("metrics", {})
        for name, metric in after.get("metrics", {}).items():
            if metric["type"] not in harmless_metrics and _code_of(metric) != _code_of(old.get(name, {})):
                return ("metrics", name)
    if kind == "rules" and (metric := after.get("metric")) and metric["type"] not in harmless_metrics:
        return ("metric",) if metric != (before or {}).get("metric") else None
    return None


def _code_of(metric: dict[str, Any]) -> dict[str, Any]:
    harmless = ("enabled", "golden", "repeats", "area", "subgroup", "task", "pass_score", "failure_rate")
    return {key: value for key, value in metric.items() if key not in harmless}


def _reserved_in_workflow(body: dict[str, Any]) -> Iterator[tuple[Place, Any]]:
    for key, value in body.items():
        if key not in _WORKFLOW_KEYS:
            yield from _references(value, (key,))
        elif value and (key, value) != ("method", "POST"):
            yield (key,), value


def _references(value: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _references(key, place)
            yield from _references(inner, (*place, key))
    elif isinstance(value, str) and REFERENCE.search(value):
        yield (*place, value), value

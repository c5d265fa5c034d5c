"""A suite as area → subgroup → task → metrics, and the edits that go by that tree."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from ..models.errors import Conflict, NotFound, Refused
from ..models.problems import problems_of, refusal
from ..models.suites import AREAS, Area, MetricEntry, Suite
from ..models.text import suggestion
from .checks import area_rate, gate_for

Body = dict[str, Any]


def subgroups_of(suite: Suite, area: Area) -> list[str]:
    declared = suite.areas[area].subgroups if area in suite.areas else []
    used = (metric.subgroup for metric in suite.metrics.values() if metric.area == area and metric.subgroup)
    return list(dict.fromkeys((*declared, *used)))


def tree_of(suite: Suite) -> dict[str, Any]:
    """With the gate values that a run would copy. A metric that names no task is one by itself."""
    areas = []
    for area in AREAS:
        groups: dict[str | None, dict[str, Any]] = {name: {} for name in subgroups_of(suite, area)}
        for name, metric in suite.metrics.items():
            if metric.area == area and (gate := gate_for(suite, name)):
                new = {"name": metric.task or name, "golden": suite.golden_of(name).path, "metrics": []}
                task = groups.setdefault(metric.subgroup, {}).setdefault(new["name"], new)
                own = {"name": name, "type": metric.type, "enabled": metric.enabled}
                task["metrics"].append(own | gate.model_dump(include={"pass_score", "failure_rate"}))
        subgroups = [{"name": name, "tasks": list(tasks.values())} for name, tasks in groups.items()]
        subgroups.sort(key=lambda subgroup: subgroup["name"] is not None)
        areas.append({"area": area, "failure_rate": area_rate(suite, area), "subgroups": subgroups})
    return {"areas": areas, "outside": [name for name, metric in suite.metrics.items() if not metric.area]}


def _edited(suite: Suite, area: Area, settings: Body, metric: Callable[[MetricEntry], Body | None]) -> Suite:
    """`metric` gives each of the area's metrics anew, or None to drop it."""
    body = suite.written()
    metrics = {name: metric(entry) if entry.area == area else entry.written() for name, entry in suite.metrics.items()}
    areas = body.get("areas", {})
    areas = areas | {area: {key: value for key, value in (areas.get(area, {}) | settings).items() if value != []}}
    body |= {"areas": {name: own for name, own in areas.items() if own}}
    return Suite.model_validate(body | {"metrics": {name: entry for name, entry in metrics.items() if entry}})


def with_area_rate(suite: Suite, area: Area, rate: float) -> Suite:
    """For all of the area's metrics, also those that had their own."""

    def inheriting(entry: MetricEntry) -> Body:
        return {key: value for key, value in entry.written().items() if key != "failure_rate"}

    return _edited(suite, area, {"failure_rate": rate}, inheriting)


def _require_free(suite: Suite, area: Area, name: str) -> None:
    if area == "module":
        raise Refused(
            "In the area module, tasks are grouped by the workflow's `modules`, which has no subgroups to name."
        )
    if name in subgroups_of(suite, area):
        raise Conflict(f"The area {area} already has a subgroup '{name}'.")


def _require_subgroup(suite: Suite, area: Area, name: str) -> list[str]:
    if name not in (known := subgroups_of(suite, area)):
        raise NotFound(f"The area {area} has no subgroup '{name}'. {suggestion(name, known)}")
    return known


def with_subgroup(suite: Suite, area: Area, name: str) -> Suite:
    _require_free(suite, area, name)
    return _edited(suite, area, {"subgroups": [*subgroups_of(suite, area), name]}, MetricEntry.written)


def with_subgroup_renamed(suite: Suite, area: Area, old: str, new: str) -> Suite:
    names = [new if name == old else name for name in _require_subgroup(suite, area, old)]
    _require_free(suite, area, new)
    return _edited(
        suite, area, {"subgroups": names}, lambda e: e.written() | ({"subgroup": new} if e.subgroup == old else {})
    )


def without_subgroup(suite: Suite, area: Area, name: str) -> Suite:
    """And without its tasks."""
    names = [other for other in _require_subgroup(suite, area, name) if other != name]
    return _edited(suite, area, {"subgroups": names}, lambda entry: None if entry.subgroup == name else entry.written())


def without_task(suite: Suite, area: Area, task: str, subgroup: str | None = None) -> Suite:
    """`subgroup` is needed only where two have a task of this name."""
    tasks = {name: entry.task or name for name, entry in suite.metrics.items() if entry.area == area}
    own = [
        suite.metrics[name]
        for name in tasks
        if tasks[name] == task and subgroup in (None, suite.metrics[name].subgroup)
    ]
    if not own:
        raise NotFound(f"The area {area} has no task '{task}'. {suggestion(task, set(tasks.values()))}")
    if len({entry.subgroup for entry in own}) > 1:
        raise Refused(f"Several subgroups of {area} have a task '{task}'. Name the subgroup.")
    settings = {"subgroups": subgroups_of(suite, area)}
    return _edited(suite, area, settings, lambda entry: None if any(entry is each for each in own) else entry.written())


def with_metric(suite: Suite, name: str, metric: MetricEntry | None) -> Suite:
    """Added, replaced or, with None, removed."""
    if metric is None and name not in suite.metrics:
        raise NotFound(f"The suite has no metric '{name}'. {suggestion(name, suite.metrics)}")
    metrics = {key: each.written() for key, each in (suite.metrics | {name: metric}).items() if each}
    try:
        return Suite.model_validate(suite.written() | {"metrics": metrics})
    except ValidationError as error:
        raise refusal(problems_of(error.errors())) from None

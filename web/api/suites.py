"""A suite as a tree. Each edit answers with the tree as it then is."""

from typing import Any, Literal

from ...decisions import suite_tree
from ...models.errors import BadSetting
from ...models.fields import Name, Settings
from ...models.suites import Area, FailureRate, MetricEntry, Suite
from ...services import suites
from ..routing import Acting, MemberRoute, router
from .settings import Expected

routes = router(MemberRoute, "suites")

Tree = dict[str, Any]


class Naming(Settings):
    name: Name


class Copying(Naming):
    group: Name | None = None


class Rate(Settings):
    failure_rate: FailureRate


@routes.get("/workflows/{name}/recommended-tasks")
def recommend_tasks(
    site: Acting, name: str, judge: str | None = None, language: Literal["en", "ko"] | None = None
) -> dict[str, Any]:
    tasks = suites.stored_recommendations(site, suites.Recommending(workflow=name, judge=judge, language=language))
    return {"items": [task.as_json() for task in tasks], "total": len(tasks), "hidden": 0}


@routes.post("/suites", status_code=201)
def create_suite(site: Acting, new: suites.NewSuite) -> Tree:
    """From a workflow's recommended tasks, or empty. `tasks` says which had to be left out, and why."""
    tasks = suites.create_suite(site, new)
    return suites.read_tree(site, new.name) | {"tasks": [task.as_json() for task in tasks]}


@routes.get("/suites/{name}/tree")
def read_tree(site: Acting, name: str) -> Tree:
    return suites.read_tree(site, name)


@routes.post("/suites/{name}/copy", status_code=201)
def copy_suite(site: Acting, name: str, to: Copying) -> Tree:
    return suites.copy_suite(site, name, to.name, to.group)


@routes.post("/suites/{name}/rename")
def rename_suite(site: Acting, name: str, to: Naming) -> Tree:
    return suites.rename_suite(site, name, to.name)


@routes.post("/suites/{name}/tasks")
def add_recommended_tasks(site: Acting, name: str, wish: suites.Recommending) -> Tree:
    tasks = suites.add_tasks(site, name, wish)
    return suites.read_tree(site, name) | {"tasks": [task.as_json() for task in tasks]}


@routes.delete("/suites/{name}/areas/{area}/tasks/{task}")
def remove_task(site: Acting, name: str, area: Area, task: str, subgroup: str | None = None) -> Tree:
    return suites.rearrange(site, name, lambda suite: suite_tree.without_task(suite, area, task, subgroup))


@routes.put("/suites/{name}/areas/{area}/rate")
def set_area_rate(site: Acting, name: str, area: Area, rate: Rate) -> Tree:
    """For all of the area's metrics."""
    return suites.rearrange(site, name, lambda suite: suite_tree.with_area_rate(suite, area, rate.failure_rate))


@routes.post("/suites/{name}/areas/{area}/subgroups", status_code=201)
def add_subgroup(site: Acting, name: str, area: Area, new: Naming) -> Tree:
    return suites.rearrange(site, name, lambda suite: suite_tree.with_subgroup(suite, area, new.name))


@routes.post("/suites/{name}/areas/{area}/subgroups/{subgroup}/rename")
def rename_subgroup(site: Acting, name: str, area: Area, subgroup: str, to: Naming) -> Tree:
    return suites.rearrange(site, name, lambda suite: suite_tree.with_subgroup_renamed(suite, area, subgroup, to.name))


@routes.delete("/suites/{name}/areas/{area}/subgroups/{subgroup}")
def remove_subgroup(site: Acting, name: str, area: Area, subgroup: str) -> Tree:
    """With its tasks."""
    return suites.rearrange(site, name, lambda suite: suite_tree.without_subgroup(suite, area, subgroup))


@routes.put("/suites/{name}/metrics/{metric}")
def save_metric(
    site: Acting, name: str, metric: Name, entry: MetricEntry, version: Expected, new: bool = False
) -> Tree:
    """If-Match takes the suite's version. With `new`, it does not replace one of that name."""

    def edit(suite: Suite) -> Suite:
        if new and metric in suite.metrics:
            raise BadSetting(f"The suite already has a metric '{metric}'.", "metric")
        return suite_tree.with_metric(suite, metric, entry)

    return suites.rearrange(site, name, edit, version)


@routes.delete("/suites/{name}/metrics/{metric}")
def remove_metric(site: Acting, name: str, metric: str, version: Expected) -> Tree:
    return suites.rearrange(site, name, lambda suite: suite_tree.with_metric(suite, metric, None), version)

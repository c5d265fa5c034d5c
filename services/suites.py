"""Making, copying, renaming and rearranging stored suites."""

import csv
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from ..decisions.suite_tree import tree_of
from ..metrics.recommendations import Recommendation, recommend
from ..models.config import Config, missing
from ..models.errors import BadInput, Conflict, Refused
from ..models.fields import DEFAULT_GROUP, Name, Settings
from ..models.suites import Suite
from ..models.tables import alerts, golden_history, labels, runs, settings, skips
from ..models.text import suggestion
from .access import owner_of, require
from .database import lock
from .editing import Body, change_entry, find_entry, read_entry, versions_kept
from .golden_sets import store_golden
from .settings import (
    GOLDEN_VERSIONS,
    SETTINGS,
    follow_through,
    stored_body,
    stored_config,
    stored_settings,
    suite_in,
    write_entries,
)
from .site import Site


class Recommending(Settings):
    workflow: str | None = None
    """Take the tasks that are recommended for this workflow's kind and modules."""
    tasks: list[str] | None = None
    """Only these of them."""
    judge: str | None = None
    language: Literal["en", "ko"] | None = None


class NewSuite(Recommending):
    name: Name
    group: Name | None = None
    """By default the workflow's."""


def recommendations(config: Config, wish: Recommending) -> list[Recommendation]:
    for problem in (
        *missing("workflow", wish.workflow, config.workflows),
        *missing("judge", wish.judge, config.judges),
    ):
        raise BadInput(f"No tasks can be recommended: {problem}")
    found = (
        recommend(config.workflows[wish.workflow], config.judges, wish.judge, wish.language) if wish.workflow else []
    )
    by_name = {each.name: each for each in found}
    for name in wish.tasks or ():
        if name not in by_name:
            raise BadInput(f"No task '{name}' is recommended for that workflow. {suggestion(name, by_name)}")
        if by_name[name].obstacle:
            raise Refused(f"The task '{name}' cannot be used: {by_name[name].obstacle}.")
    return [each for each in found if wish.tasks is None or each.name in wish.tasks]


def stored_recommendations(site: Site, wish: Recommending) -> list[Recommendation]:
    if wish.workflow is not None:
        read_entry(site, "workflows", wish.workflow)
    return recommendations(stored_config(site), wish)


def read_tree(site: Site, name: str) -> dict[str, Any]:
    entry = read_entry(site, "suites", name)
    return {key: entry[key] for key in ("name", "group", "version")} | tree_of(Suite.model_validate(entry["settings"]))


def _with_tasks(site: Site, connection: sa.Connection, body: Body, tasks: Collection[Recommendation]) -> Body:
    metrics, versions = dict(body.get("metrics", {})), dict(body[GOLDEN_VERSIONS])
    for task in tasks:
        if task.obstacle is None:
            for taken in task.metrics.keys() & metrics.keys():
                raise Conflict(f"The suite already has a metric '{taken}', which the task '{task.name}' would replace.")
            store_golden(connection, task.golden, site.now())
            metrics |= task.metrics
            versions |= dict.fromkeys(task.metrics, task.golden.version)
    return body | {"metrics": metrics, GOLDEN_VERSIONS: versions}


def _require_new(name: str, before: Body | None) -> None:
    if before is not None:
        raise Conflict(f"There is already a suite '{name}'.")


def create_suite(site: Site, new: NewSuite) -> list[Recommendation]:
    """From recommended tasks, or empty. Returns those tasks, with any that had to be left out."""
    tasks = stored_recommendations(site, new)
    group = new.group or (stored_config(site).workflows[new.workflow].group if new.workflow else DEFAULT_GROUP)

    def make(connection: sa.Connection, before: Body | None) -> Body:
        _require_new(new.name, before)
        return _with_tasks(
            site, connection, {GOLDEN_VERSIONS: {}} | ({} if group == DEFAULT_GROUP else {"group": group}), tasks
        )

    change_entry(site, "suites", new.name, make, must_exist=False)
    return tasks


def add_tasks(site: Site, name: str, wish: Recommending) -> list[Recommendation]:
    if wish.workflow is None:
        raise BadInput("Name the workflow that the tasks are recommended for.")
    tasks = stored_recommendations(site, wish)
    change_entry(site, "suites", name, lambda connection, body: _with_tasks(site, connection, body or {}, tasks))
    return tasks


def rearrange(site: Site, name: str, edit: Callable[[Suite], Suite], version: str | None = None) -> dict[str, Any]:
    """`edit` is one of those in `decisions.suite_tree`."""

    def change(_: sa.Connection, before: Body | None) -> Body:
        suite = edit(suite_in(before))
        return suite.written() | {GOLDEN_VERSIONS: versions_kept(before, suite)}

    change_entry(site, "suites", name, change, version)
    return read_tree(site, name)


def copy_suite(site: Site, name: str, new_name: str, group: str | None = None) -> dict[str, Any]:
    """With its gate and its golden sets, and without its runs."""

    def copy(connection: sa.Connection, before: Body | None) -> Body:
        find_entry(site, connection, "suites", name)
        _require_new(new_name, before)
        return stored_body(connection, "suites", name) | ({"group": group} if group else {})

    change_entry(site, "suites", new_name, copy, must_exist=False)
    return read_tree(site, new_name)


def rename_suite(site: Site, name: str, new_name: str) -> dict[str, Any]:
    """Its policies, runs and alerts follow it."""
    with site.writing() as connection:
        lock(connection, SETTINGS)
        require(site, connection, "write", "suites", name)
        find_entry(site, connection, "suites", name)
        _require_new(new_name, stored_body(connection, "suites", new_name))
        if owner_of(connection, "suites", new_name):
            require(site, connection, "write", "suites", new_name)
        body = stored_body(connection, "suites", name)
        changes = {("suites", name): (body, None), ("suites", new_name): (None, body)}
        for row in connection.execute(settings.select().where(settings.c.kind == "policies")).all():
            if row.body and row.body["suite"] == name:
                changes["policies", row.name] = row.body, row.body | {"suite": new_name}
        write_entries(site, connection, changes)
        follow_through(site, connection, stored_settings(connection).config)
        connection.execute(golden_history.delete().where(golden_history.c.suite == new_name))
        old, new = (f"metrics/{each}/" for each in (name, new_name))
        of_old, of_new = (sa.func.substr(labels.c.subject, 1, len(each)) == each for each in (old, new))
        connection.execute(labels.delete().where(of_new))
        connection.execute(
            labels.update()
            .where(of_old)
            .values(subject=sa.literal(new) + sa.func.substr(labels.c.subject, len(old) + 1))
        )
        for table in (runs, alerts, skips, golden_history):
            connection.execute(table.update().where(table.c.suite == name).values(suite=new_name))
    return read_tree(site, new_name)


def write_starters(folder: Path, tasks: Collection[Recommendation]) -> dict[str, Any]:
    """For a suite that lives in the file: writes the golden sets that are not there yet, and returns its metrics."""
    metrics = {}
    for task in tasks:
        if task.obstacle is None:
            metrics |= task.metrics
            if not (path := folder / task.path).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("w", encoding="utf-8-sig", newline="") as file:
                    rows = [
                        {name: ";".join(v) if isinstance(v, list) else v for name, v in item.row().items()}
                        for item in task.golden.items
                    ]
                    writer = csv.DictWriter(file, list(rows[0]))
                    writer.writeheader()
                    writer.writerows(rows)
    return metrics

"""The stored settings, and applying the file to them."""

import difflib
import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from ..decisions.applying import Step, applying
from ..metrics.loading import loading_first
from ..models.access_tables import tokens, users
from ..models.config import Config
from ..models.connections import Workflow
from ..models.errors import Conflict
from ..models.problems import describe
from ..models.suites import Suite
from ..models.tables import golden_history, settings
from .audit import audit
from .database import lock, upsert
from .golden_sets import store_golden
from .project import Project, problems_in
from .promoted import Promoted
from .rule_states import keep_rules_in_step, record_evaluator_change
from .site import Site
from .trace_privacy import keep_privacy_of
from .trigger_states import keep_ticks_in_step

SETTINGS = "settings"
"""The lock under which settings and access change."""

Entry = tuple[str, str]
"""A section and a name, such as ("policies", "shop-core")."""

# In a stored suite: the golden set version of each metric, so that editing a golden set is a change to its suite.
GOLDEN_VERSIONS = "golden_versions"
TRUTH_VERSION = "ground_truth_version"  # The same, in a stored workflow.


@dataclass(frozen=True)
class Stored:
    config: Config
    golden_versions: dict[str, dict[str, str]]
    truth_versions: dict[str, str]


def stored_settings(connection: sa.Connection) -> Stored:
    text = sa.type_coerce(settings.c.body, sa.Text)
    query = sa.select(settings.c.kind, settings.c.name, text).where(text.is_not(None)).order_by(settings.c.name)
    return _parsed(tuple(map(tuple, connection.execute(query))))


@lru_cache(maxsize=2)
def _parsed(rows: tuple[tuple[str, str, str], ...]) -> Stored:
    """Checking the settings takes fifty times as long as reading them, and they seldom change."""
    sections: dict[str, dict[str, Any]] = {}
    for kind, name, text in rows:
        sections.setdefault(kind, {})[name] = json.loads(text)
    versions = {name: body.pop(GOLDEN_VERSIONS) for name, body in sections.get("suites", {}).items()}
    workflows = sections.get("workflows", {}).items()
    truths = {name: body.pop(TRUTH_VERSION) for name, body in workflows if TRUTH_VERSION in body}
    return Stored(Config.model_validate(sections), versions, truths)


def stored_body(connection: sa.Connection, kind: str, name: str) -> Any:
    return connection.scalar(sa.select(settings.c.body).where(settings.c.kind == kind, settings.c.name == name))


def stored_workflow(site: Site, name: str) -> Workflow | None:
    return stored_config(site).workflows.get(name)


def stored_config(site: Site) -> Config:
    with site.reading() as connection:
        return stored_settings(connection).config


def _entries(project: Project) -> dict[Entry, Any]:
    entries = {
        (kind, name): body for kind, section in project.config.written().items() for name, body in section.items()
    }
    for name in project.config.suites:
        entries["suites", name][GOLDEN_VERSIONS] = {m: golden.version for m, golden in project.golden_of(name).items()}
    for name, workflow in project.config.workflows.items():
        if workflow.ground_truth:
            entries["workflows", name][TRUTH_VERSION] = project.golden_sets[workflow.ground_truth].version
    return entries


def _with_promoted(promoted: Promoted, body: Any, stored: Any, applied: Any) -> Any:
    """A suite's body, with the items that the stored one has gained from traces."""
    if not (body and stored):
        return body
    now, then = dict(_golden_in(stored)), dict(_golden_in(applied))
    paths = {metric: suite.golden_of(metric).path for suite in [suite_in(body)] for metric in suite.metrics}
    versions = {
        metric: promoted.added_to(version, now.get(paths[metric], ""), then.get(paths[metric], ""))
        for metric, version in body[GOLDEN_VERSIONS].items()
    }
    return body | {GOLDEN_VERSIONS: versions}


def _compare(
    connection: sa.Connection, project: Project, force: bool
) -> tuple[dict[Entry, tuple[Step, Any, Any]], Promoted]:
    """For each entry: the step, the body that the file gives it and the stored one."""
    in_file = _entries(project)
    rows = {(row.kind, row.name): (row.applied, row.body) for row in connection.execute(settings.select())}
    compared, promoted = {}, Promoted(connection, {golden.version: golden for golden in project.golden_sets.values()})
    for entry in in_file | rows:
        new, (applied, stored) = in_file.get(entry), rows.get(entry, (None, None))
        if not (new == applied == stored) and (new is not None or applied is not None):
            if entry[0] == "suites" and new:
                new, applied = [_with_promoted(promoted, body, stored, applied) for body in (new, applied)]
            compared[entry] = (applying(new, applied, stored, force), new, stored)
    return compared, promoted


def differs_from_file(connection: sa.Connection, project: Project) -> bool:
    steps = (step for step, _, _ in _compare(connection, project, False)[0].values())
    return any(step not in (Step.UNCHANGED, Step.KEPT) for step in steps)


def edited_elsewhere(site: Site, project: Project) -> dict[Entry, Step]:
    """The entries for which a run would not use the file, or would refuse it."""
    if site.is_new:
        return {}
    with site.reading() as connection:
        compared = _compare(connection, project, False)[0]
    return {entry: step for entry, (step, _, _) in compared.items() if step in (Step.KEPT, Step.CONFLICT)}


@loading_first
def apply_alone(site: Site, project: Project, force: bool = False) -> dict[Entry, Step]:
    """In a transaction of its own."""
    with site.writing() as connection:
        return apply_project(site, connection, project, force)


def apply_project(site: Site, connection: sa.Connection, project: Project, force: bool = False) -> dict[Entry, Step]:
    """All of the file or none of it. Returns the entries where the file and the database differed."""
    lock(connection, SETTINGS)
    compared, promoted = _compare(connection, project, force)
    if conflicts := [
        _difference(entry, *bodies) for entry, (step, *bodies) in compared.items() if step is Step.CONFLICT
    ]:
        raise Conflict(
            "\n".join([*conflicts, "Take the stored version from `qualgate export`, or apply with --force."])
        )
    now = site.now()
    for golden in (*project.golden_sets.values(), *promoted.made.values()):
        store_golden(connection, golden, now)
    taken = {entry: (stored, new) for entry, (step, new, stored) in compared.items() if step is not Step.KEPT}
    steps = {entry: step for entry, (step, _, _) in compared.items() if step is not Step.UNCHANGED}
    if taken:
        write_entries(site, connection, taken, _entries(project))
        config = stored_settings(connection).config
        # The file is whole by itself, but not always together with what was edited elsewhere.
        for problem in problems_in(config, site.folder) if Step.KEPT in steps.values() else ():
            raise Conflict(f"The file does not fit the settings that were edited elsewhere: {describe(problem)}")
        follow_through(site, connection, config)
    return steps


def write_entries(
    site: Site,
    connection: sa.Connection,
    changes: dict[Entry, tuple[Any, Any]],
    in_file: dict[Entry, Any] | None = None,
) -> None:
    """Each change is a body before and after. The caller holds the lock, checks the result, and follows through."""
    rows = []
    for (kind, name), (before, after) in changes.items():
        applied = {} if in_file is None else {"applied": in_file.get((kind, name))}
        rows.append({"kind": kind, "name": name, "body": after, "updated_at": site.now(), **applied})
        if before != after:
            action = Step.CREATED if before is None else Step.REMOVED if after is None else Step.UPDATED
            audit(site, connection, action, f"{kind}.{name}", before, after)
            if kind == "evaluators":
                record_evaluator_change(site, connection, name, before, after)
            if kind == "workflows" and after is None:
                keep_privacy_of(connection, name, before)
            if kind == "suites":
                made = {"suite": name, "created_by": site.actor.name, "created_at": site.now()}
                for path, version in sorted(_golden_in(after) - _golden_in(before)):
                    connection.execute(golden_history.insert(), made | {"path": path, "version": version})
    upsert(connection, settings, rows)


def suite_in(body: Any) -> Suite:
    return Suite.model_validate({key: value for key, value in (body or {}).items() if key != GOLDEN_VERSIONS})


def _golden_in(body: Any) -> set[tuple[str, str]]:
    suite = suite_in(body)
    return {
        (suite.golden_of(metric).path, version) for metric, version in (body or {}).get(GOLDEN_VERSIONS, {}).items()
    }


def follow_through(site: Site, connection: sa.Connection, config: Config) -> None:
    """Bring all that hangs on the settings into step with them."""
    _require_groups(connection, config)
    query = sa.select(settings.c.kind, settings.c.name, settings.c.owner).where(settings.c.body.is_not(None))
    for kind, name, owner in connection.execute(query).all():
        if owner != (new := config.owner(kind, name)):
            connection.execute(
                settings.update().where(settings.c.kind == kind, settings.c.name == name).values(owner=new)
            )
    keep_ticks_in_step(connection, config.policies, site.now())
    keep_rules_in_step(connection, config.all_rules(), site.now())


def _require_groups(connection: sa.Connection, config: Config) -> None:
    """A member who outlived a group would walk into the next one of that name."""
    known = config.group_names()
    for noun, query in (
        ("user", sa.select(users.c.name, users.c.groups)),
        ("token", sa.select(tokens.c.name, tokens.c.groups).where(tokens.c.revoked_at.is_(None))),
    ):
        for name, groups in connection.execute(query).all():
            for group in set(groups) - known:
                raise Conflict(f"The group '{group}' cannot be removed while the {noun} '{name}' is in it.")


def _difference(entry: Entry, in_file: Any, stored: Any) -> str:
    ours, theirs = (
        json.dumps(body, indent=2, sort_keys=True, ensure_ascii=False).splitlines() for body in (stored, in_file)
    )
    lines = difflib.unified_diff(ours, theirs, "stored", "file", lineterm="", n=2)
    return "\n".join([f"{'.'.join(entry)} was edited elsewhere, and the file changes it too:", *lines])

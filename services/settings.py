"""The stored settings, and applying the file to them."""

import difflib
import json
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..decisions.applying import Step, applying
from ..models.config import Config
from ..models.errors import Conflict
from ..models.tables import settings
from .database import lock, upsert
from .golden_sets import store_golden
from .project import Project, describe, problems_in
from .site import Site

Entry = tuple[str, str]
"""A section and a name, such as ("policies", "shop-core")."""

# In a stored suite: the golden set version of each metric, so that editing a golden set is a change to its suite.
GOLDEN_VERSIONS = "golden_versions"


@dataclass(frozen=True)
class Stored:
    config: Config
    golden_versions: dict[str, dict[str, str]]


def stored_settings(connection: sa.Connection) -> Stored:
    sections: dict[str, dict[str, Any]] = {}
    versions = {}
    query = sa.select(settings.c.kind, settings.c.name, settings.c.body).order_by(settings.c.name)
    for kind, name, body in connection.execute(query):
        if body is not None:
            if kind == "suites":
                versions[name] = body.pop(GOLDEN_VERSIONS)
            sections.setdefault(kind, {})[name] = body
    return Stored(Config.model_validate(sections), versions)


def _entries(project: Project) -> dict[Entry, Any]:
    entries = {
        (kind, name): body for kind, section in project.config.written().items() for name, body in section.items()
    }
    for name in project.config.suites:
        entries["suites", name][GOLDEN_VERSIONS] = {m: golden.version for m, golden in project.golden_of(name).items()}
    return entries


def _compare(connection: sa.Connection, project: Project, force: bool) -> dict[Entry, tuple[Step, Any, Any]]:
    """For each entry: the step, the file's body and the stored one."""
    in_file = _entries(project)
    rows = {(row.kind, row.name): (row.applied, row.body) for row in connection.execute(settings.select())}
    compared = {}
    for entry in in_file | rows:
        new, (applied, stored) = in_file.get(entry), rows.get(entry, (None, None))
        if not (new == applied == stored):
            compared[entry] = (applying(new, applied, stored, force), new, stored)
    return compared


def differs_from_file(connection: sa.Connection, project: Project) -> bool:
    return any(step not in (Step.UNCHANGED, Step.KEPT) for step, _, _ in _compare(connection, project, False).values())


def apply_project(site: Site, connection: sa.Connection, project: Project, force: bool = False) -> dict[Entry, Step]:
    """All of the file or none of it. Returns the entries where the file and the database differed."""
    lock(connection, "settings")
    compared = _compare(connection, project, force)
    if conflicts := [
        _difference(entry, *bodies) for entry, (step, *bodies) in compared.items() if step is Step.CONFLICT
    ]:
        raise Conflict(
            "\n".join([*conflicts, "Take the stored version from `qualgate export`, or apply with --force."])
        )
    now = site.now()
    for golden in project.golden_sets.values():
        store_golden(connection, golden, now)
    rows = [
        {"kind": kind, "name": name, "body": new, "applied": new, "updated_at": now}
        for (kind, name), (step, new, _) in compared.items()
        if step is not Step.KEPT
    ]
    upsert(connection, settings, rows)
    steps = {entry: step for entry, (step, _, _) in compared.items() if step is not Step.UNCHANGED}
    # The file is whole by itself, but not always together with what was edited elsewhere.
    if Step.KEPT in steps.values():
        for problem in problems_in(stored_settings(connection).config, site.folder):
            raise Conflict(f"The file does not fit the settings that were edited elsewhere: {describe(problem)}")
    return steps


def _difference(entry: Entry, in_file: Any, stored: Any) -> str:
    ours, theirs = (
        json.dumps(body, indent=2, sort_keys=True, ensure_ascii=False).splitlines() for body in (stored, in_file)
    )
    lines = difflib.unified_diff(ours, theirs, "stored", "file", lineterm="", n=2)
    return "\n".join([f"{'.'.join(entry)} was edited elsewhere, and the file changes it too:", *lines])

"""Reading and changing one entry of the settings, with the checks that the file gets."""

import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from ..decisions.access import reserved_change
from ..metrics.evaluators import template_names
from ..metrics.loading import loading_first
from ..metrics.registry import BUILT_IN
from ..models.config import Config
from ..models.errors import BadSetting, Conflict, Forbidden, NotFound
from ..models.fields import DEFAULT_GROUP, Settings
from ..models.problems import refusal
from ..models.suites import Suite
from ..models.tables import settings
from ..models.text import excerpt, short_digest, suggestion
from ..models.trace_tables import traces
from .access import NOUNS, owner_of, require, require_admin, require_in
from .database import lock
from .listing import Listing, Page, Paging, Row, stamp
from .project import problems_in
from .settings import (
    GOLDEN_VERSIONS,
    SETTINGS,
    TRUTH_VERSION,
    follow_through,
    stored_body,
    stored_settings,
    suite_in,
    write_entries,
)
from .site import Site

Body = dict[str, Any]

ABSENT = "absent"
"""The version of an entry that does not exist."""
FOR_WRITERS = ("workflows", "suites", "evaluators", "policies", "rules")
# It can name what belongs to another group.
_SUGGESTION = re.compile(r" (Did you mean|Known:) .*")
_HARMLESS_METRICS = BUILT_IN.keys() - {"python"}


def _entries(kind: str) -> sa.Select[*tuple[Any, ...]]:
    return settings.select().where(settings.c.kind == kind, settings.c.body.is_not(None))


def _present(site: Site, row: Row) -> dict[str, Any]:
    body = dict(row.body)
    golden = {GOLDEN_VERSIONS: body.pop(GOLDEN_VERSIONS)} if row.kind == "suites" else {}
    golden |= {TRUTH_VERSION: body.pop(TRUTH_VERSION)} if TRUTH_VERSION in body else {}
    restricted = row.kind == "channels" and not site.actor.admin  # Whoever has a webhook's URL can post to it.
    entry = {
        "name": row.name,
        "group": row.owner,
        "version": short_digest(row.body),
        "updated_at": stamp(row.updated_at),
    }
    return entry | {"restricted": restricted, "settings": None if restricted else body, **golden}


def list_entries(site: Site, kind: str, paging: Paging) -> Page:
    order = [settings.c.updated_at.desc(), settings.c.name]
    listing = Listing(_entries(kind), order, ("name",), ("name", "updated_at"), lambda row: _present(site, row))
    owned = sa.func.coalesce(settings.c.owner.in_(site.actor.roles), True) if site.actor.roles else sa.false()
    with site.reading() as connection:
        return listing.page(connection, paging, visible=None if site.actor.admin else owned)


def find_entry(site: Site, connection: sa.Connection, kind: str, name: str) -> dict[str, Any]:
    require(site, connection, "read", kind, name)
    if (row := connection.execute(_entries(kind).where(settings.c.name == name)).first()) is None:
        known = [row.name for row in connection.execute(_entries(kind))] if site.actor.admin else None
        raise NotFound(
            f"There is no {NOUNS[kind]} '{name}'. {'' if known is None else suggestion(name, known)}".strip()
        )
    return _present(site, row)


def read_entry(site: Site, kind: str, name: str) -> dict[str, Any]:
    with site.reading() as connection:
        return find_entry(site, connection, kind, name)


def save_entry(site: Site, kind: str, name: str, entry: Settings, version: str | None = None) -> dict[str, Any]:
    """With `version`, it is refused if someone else has saved since that one was read."""

    def replace(_: sa.Connection, before: Body | None) -> Body:
        golden = {GOLDEN_VERSIONS: versions_kept(before, entry)} if isinstance(entry, Suite) else {}
        if before and TRUTH_VERSION in before and before["ground_truth"] == entry.written().get("ground_truth"):
            golden |= {TRUTH_VERSION: before[TRUTH_VERSION]}
        return entry.written() | golden

    change_entry(site, kind, name, replace, version, must_exist=False)
    return read_entry(site, kind, name)


def remove_entry(site: Site, kind: str, name: str, version: str | None = None) -> None:
    """Its history stays."""
    change_entry(site, kind, name, lambda *_: None, version)


def set_connected(site: Site, policy: str, connected: bool) -> dict[str, Any]:
    def switch(_: sa.Connection, before: Body | None) -> Body:
        body = {key: value for key, value in (before or {}).items() if key != "connected"}
        return body if connected else body | {"connected": False}

    change_entry(site, "policies", policy, switch)
    return read_entry(site, "policies", policy)


@loading_first
def change_entry(
    site: Site,
    kind: str,
    name: str,
    change: Callable[[sa.Connection, Body | None], Body | None],
    version: str | None = None,
    must_exist: bool = True,
) -> None:
    """All or nothing. `change` makes the new body of the old."""
    if kind not in FOR_WRITERS:
        require_admin(site)
    with site.writing() as connection:
        lock(connection, SETTINGS)
        require(site, connection, "write", kind, name)
        if must_exist:
            find_entry(site, connection, kind, name)
        before = stored_body(connection, kind, name)
        require_version(kind, name, before, version)
        after = change(connection, before)
        if not site.actor.admin:
            _require_rights(site, connection, kind, name, before, after)
        if after != before:
            old = stored_settings(connection).config
            # Even where a template of the same name would step in.
            if kind == "evaluators" and after is None and any(rule.evaluator == name for rule in old.rules.values()):
                raise Conflict(f"The evaluator '{name}' is still in use by a rule, active or not.")
            write_entries(site, connection, {(kind, name): (before, after)})
            _require_whole(site, old, new := stored_settings(connection).config, removing=after is None)
            follow_through(site, connection, new)


def require_version(kind: str, name: str, stored: Body | None, version: str | None) -> None:
    if version == ABSENT and stored is not None:
        raise Conflict(f"The {NOUNS[kind]} '{name}' exists already. Choose another name.")
    if version and version != (ABSENT if stored is None else short_digest(stored)):
        raise Conflict(f"The {NOUNS[kind]} '{name}' has changed since you read it. Read it again.")


def versions_kept(before: Body | None, suite: Suite) -> dict[str, str]:
    """A stored golden set stays with its file's name, whichever metrics now use that."""
    versions, old = (before or {}).get(GOLDEN_VERSIONS, {}), suite_in(before)
    by_file = {old.golden_of(metric): version for metric, version in versions.items()}
    return {metric: by_file[file] for metric in suite.metrics if (file := suite.golden_of(metric)) in by_file}


def _require_rights(site: Site, connection: sa.Connection, kind: str, name: str, before: Any, after: Any) -> None:
    """Of someone who is no administrator, and may already write to the entry as it was."""
    if kind == "policies":
        for body in filter(None, (before, after)):
            require(site, connection, "write", "suites", body["suite"])
            require(site, connection, "write", "workflows", body["workflow"])
    if after is None:
        return
    if kind == "rules":
        require(site, connection, "write", "workflows", after["workflow"])
        require(site, connection, "read", "evaluators", after.get("evaluator") or "")
    elif kind != "policies":
        require_in(site, "write", after.get("group", DEFAULT_GROUP), f"the {NOUNS[kind]} '{name}'")
    if kind == "workflows" and not owner_of(connection, kind, name) and _has_traces(connection, name):
        raise Forbidden(f"Traces of '{name}' are stored already, so only an administrator may define it.")
    if place := reserved_change(kind, before, after, _HARMLESS_METRICS):
        where = ".".join(map(str, place[:2]))
        raise Forbidden(f"Only an administrator, or the file, sets a URL, a secret reference or code, as in {where}.")
    if kind == "evaluators" and name in template_names() and not owner_of(connection, kind, name):
        raise Forbidden(f"'{name}' would replace the template of that name for every group. Choose another name.")
    if kind == "suites":
        for evaluator in suite_in(after).evaluators() - suite_in(before).evaluators() - set(template_names()):
            require(site, connection, "read", "evaluators", evaluator)


def _has_traces(connection: sa.Connection, workflow: str) -> bool:
    return bool(connection.scalar(sa.select(traces.c.trace_id).where(traces.c.workflow == workflow).limit(1)))


def _require_whole(site: Site, old: Config, new: Config, removing: bool) -> None:
    """What was broken already, such as a Python file that is missing here, does not block another edit."""
    if problems := list(problems_in(new, site.folder)):
        known = {problem.place for problem in problems_in(old, site.folder)}
        if fresh := [problem for problem in problems if problem.place not in known]:
            if removing:
                users = dict.fromkeys(".".join(map(str, problem.place[:2])) for problem in fresh)
                raise Conflict(f"It is still in use by {excerpt(', '.join(users), 400)}.")
            plain = (BadSetting(_SUGGESTION.sub("", str(each)), *each.place) for each in fresh)
            raise refusal(fresh if site.actor.admin else plain)

"""Whether the site's actor may see or change something."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..models.access import GroupRole
from ..models.errors import Forbidden
from ..models.tables import settings
from .site import Site

NOUNS = {
    "groups": "group",
    "providers": "provider",
    "workflows": "workflow",
    "judges": "judge",
    "evaluators": "evaluator",
    "channels": "channel",
    "suites": "suite",
    "policies": "policy",
    "rules": "rule",
    "users": "user",
}


def require_admin(site: Site) -> None:
    if not site.actor.admin:
        raise Forbidden("Only an administrator may do this.")


def require_in(site: Site, role: GroupRole, group: str | None, what: str) -> None:
    if not may(site.actor, role, group):
        needed = f"{role} in the group '{group}'" if group else "an administrator" if role == "write" else "a group"
        raise Forbidden(f"You may not {'see' if role == 'read' else 'change'} {what}. That takes {needed}.")


def owner_of(connection: sa.Connection, kind: str, name: str) -> str | None:
    """Also of an entry that was removed."""
    return connection.scalar(sa.select(settings.c.owner).where(settings.c.kind == kind, settings.c.name == name))


def require(site: Site, connection: sa.Connection, role: GroupRole, kind: str, name: str, what: str = "") -> None:
    """A name that was never used belongs to no group: a member goes on to learn that there is no such thing."""
    if not site.actor.admin:
        group = owner_of(connection, kind, name)
        require_in(site, role if group else "read", group, what or f"the {NOUNS[kind]} '{name}'")


def visible(site: Site, kind: str, name: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """For the rows whose `name` is an entry that the actor may read."""
    if site.actor.admin:
        return sa.true()
    readable = sa.select(settings.c.name).where(settings.c.kind == kind, settings.c.owner.in_(site.actor.roles))
    return name.in_(readable.correlate(None))

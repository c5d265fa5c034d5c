"""People, and their roles in groups."""

from typing import Any

from ..models.access import User
from ..models.access_tables import tokens, users
from ..models.config import missing
from ..models.errors import BadInput, NotFound
from ..models.text import short_digest
from .access import require_admin
from .audit import audit
from .database import lock, upsert
from .editing import require_version
from .listing import Listing, Page, Paging, Row, fields_of, no_rows
from .settings import SETTINGS, stored_settings
from .site import Site
from .tokens import revoke_where


def _shown(row: Row) -> dict[str, Any]:
    return fields_of(row) | {"version": short_digest(fields_of(row, "admin", "groups"))}


_LISTING = Listing(users.select(), [users.c.created_at.desc(), users.c.name], ("name",), ("name", "created_at"), _shown)


def read_user(site: Site, name: str) -> dict[str, Any]:
    require_admin(site)
    with site.reading() as connection:
        if (row := connection.execute(users.select().where(users.c.name == name)).first()) is None:
            raise NotFound(f"There is no user '{name}'. `qualgate user list` shows them.")
    return _shown(row)


def save_user(site: Site, name: str, user: User, version: str | None = None) -> dict[str, Any]:
    require_admin(site)
    own = users.select().where(users.c.name == name)
    with site.writing() as connection:
        lock(connection, SETTINGS)
        known = stored_settings(connection).config.group_names()
        for problem in (problem for group in user.groups for problem in missing("group", group, known)):
            raise BadInput(f"The user cannot be saved: {problem}")
        old, new = connection.execute(own).first(), user.model_dump()
        require_version("users", name, fields_of(old, *new) if old else None, version)
        upsert(connection, users, [new | {"name": name, "created_at": old.created_at if old else site.now()}])
        if new != (before := old and fields_of(old, *new)):
            audit(site, connection, "updated" if old else "created", f"users.{name}", before, new)
        return _shown(connection.execute(own).one())


def remove_user(site: Site, name: str) -> None:
    """Also revokes the user's tokens."""
    require_admin(site)
    with site.writing() as connection:
        lock(connection, SETTINGS)
        if (old := connection.execute(users.delete().where(users.c.name == name).returning(users)).first()) is None:
            raise NotFound(f"There is no user '{name}'. `qualgate user list` shows them.")
        audit(site, connection, "removed", f"users.{name}", fields_of(old, "admin", "groups"))
        revoke_where(site, connection, tokens.c.user == name)


def list_users(site: Site, paging: Paging) -> Page:
    require_admin(site)
    if site.is_new:
        return no_rows()
    with site.reading() as connection:
        return _LISTING.page(connection, paging)

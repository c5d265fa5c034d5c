"""API tokens. Only a token's hash is stored."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..models.access import Actor, NewToken
from ..models.access_tables import tokens, users
from ..models.config import missing
from ..models.errors import BadInput, Conflict, NotFound, Unauthenticated
from .access import require_admin
from .audit import audit
from .database import lock
from .listing import Listing, Page, Paging, Row, fields_of, no_rows
from .settings import SETTINGS, stored_settings
from .site import Site

_SHOWN = ("name", "role", "groups", "workflow", "user", "created_at", "expires_at", "revoked_at", "used_at")
_LISTING = Listing(
    tokens.select(), [tokens.c.id.desc()], ("name", "role", "user"), _SHOWN[:2] + _SHOWN[5:], lambda row: _shown(row)
)
_USE_NOTED_EVERY = timedelta(minutes=5)


def _shown(row: Row) -> dict[str, Any]:
    return fields_of(row, *_SHOWN)


def hash_of(token: str) -> str:
    """It has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def _named(name: str) -> sa.ColumnElement[bool]:
    return (tokens.c.name == name) & tokens.c.revoked_at.is_(None)


def create_token(site: Site, new: NewToken) -> dict[str, Any]:
    """The one time that the token itself is shown."""
    require_admin(site)
    if new.expires_at and new.expires_at <= site.now():
        raise BadInput("The token would already have expired.")
    token = f"qg_{secrets.token_urlsafe(32)}"
    with site.writing() as connection:
        lock(connection, SETTINGS)
        _require_links(connection, new)
        if connection.execute(tokens.select().where(_named(new.name))).first():
            raise Conflict(f"There is already a token '{new.name}'. Revoke it, or choose another name.")
        values = new.model_dump() | {"groups": new.group_names(), "hash": hash_of(token), "created_at": site.now()}
        shown = _shown(connection.execute(tokens.insert().values(values).returning(tokens)).one())
        audit(site, connection, "created", f"tokens.{new.name}", after=shown)
    return shown | {"token": token}


def _require_links(connection: sa.Connection, new: NewToken) -> None:
    config = stored_settings(connection).config
    problems = [problem for group in new.groups for problem in missing("group", group, config.group_names())]
    problems += missing("workflow", new.workflow, config.workflows)
    problems += missing("user", new.user, connection.scalars(sa.select(users.c.name)).all())
    if problems:
        raise BadInput(f"The token cannot be made: {problems[0]}")


def revoke_token(site: Site, name: str) -> None:
    require_admin(site)
    with site.writing() as connection:
        if not revoke_where(site, connection, tokens.c.name == name):
            raise NotFound(f"There is no token '{name}' to revoke. `qualgate token list` shows them.")


def revoke_where(site: Site, connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    update = tokens.update().where(which, tokens.c.revoked_at.is_(None)).values(revoked_at=site.now())
    rows = connection.execute(update.returning(tokens)).all()
    for row in rows:
        audit(site, connection, "revoked", f"tokens.{row.name}", _shown(row) | {"revoked_at": None}, _shown(row))
    return len(rows)


def list_tokens(site: Site, paging: Paging) -> Page:
    require_admin(site)
    if site.is_new:
        return no_rows()
    with site.reading() as connection:
        return _LISTING.page(connection, paging)


def authenticate(site: Site, token: str) -> Actor:
    query = sa.select(tokens, users.c.admin, users.c.groups.label("user_groups"))
    query = query.outerjoin_from(tokens, users, users.c.name == tokens.c.user).where(tokens.c.hash == hash_of(token))
    with site.reading() as connection:
        row, now = connection.execute(query).first(), site.now()
    if row is None:
        raise Unauthenticated("The token is not known here. `qualgate token create` makes one.")
    if row.revoked_at or (row.expires_at and row.expires_at <= now):
        raise Unauthenticated(f"The token {'was revoked' if row.revoked_at else 'has expired'}. Ask for a new one.")
    if row.used_at is None or now - row.used_at > _USE_NOTED_EVERY:
        with site.writing() as connection:
            connection.execute(tokens.update().where(tokens.c.id == row.id).values(used_at=now))
    if row.user:
        return Actor.of_user(row.user, bool(row.admin), row.user_groups or {})
    roles: dict[str, Any] = dict.fromkeys(row.groups, row.role)
    return Actor(f"token:{row.name}", row.role == "admin", roles, row.role == "ingest", row.workflow)

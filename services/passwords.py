"""Passwords, the limit on guessing them, and the one-time links that set them."""

import secrets
import threading
from datetime import timedelta
from functools import cache
from typing import Annotated, Any

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from pydantic import AfterValidator

from ..models.access import Actor
from ..models.access_tables import credentials, sessions, sign_in_attempts, sign_in_links, users
from ..models.errors import BadSetting, NotFound, TooManyAttempts, Unauthenticated
from ..models.text import composed
from .access import require_admin
from .audit import audit
from .database import lock, upsert
from .listing import Row, stamp
from .sessions import open_session
from .settings import SETTINGS
from .site import SYSTEM, Site
from .site_values import public_url
from .tokens import hash_of

LINK_LIFE = timedelta(days=1)
WINDOW = timedelta(minutes=15)
# Failures within the window. One guesser cannot lock a user out from everywhere.
MOST_FOR_BOTH, MOST_FROM_ADDRESS, MOST_FOR_NAME = 5, 30, 50

_HASHER = PasswordHasher()
_HASHING = threading.Semaphore(2)  # Each takes 64 MB.


def _long_enough(password: str) -> str:
    if not 10 <= len(password) <= 200:
        raise ValueError("must have 10 to 200 characters")
    return password


Password = Annotated[str, AfterValidator(_long_enough)]


def _hashed(password: str) -> str:
    with _HASHING:
        return _HASHER.hash(composed(password))


@cache
def _nobodys() -> str:
    """So that an unknown name takes as long as a wrong password."""
    return _hashed(secrets.token_hex())


def _is_right(site: Site, name: str, password: str, address: str) -> bool:
    """The attempt is counted first, so that many at once cannot pass the limit."""
    tried = sign_in_attempts.c
    of_name, from_address = tried.name == hash_of(name), tried.address == address
    limits = (of_name & from_address, MOST_FOR_BOTH), (from_address, MOST_FROM_ADDRESS), (of_name, MOST_FOR_NAME)
    with site.writing() as connection:
        lock(connection, "sign in")
        connection.execute(sign_in_attempts.delete().where(tried.created_at <= site.now() - WINDOW))
        if any((connection.scalar(sa.select(sa.func.count()).where(which)) or 0) >= most for which, most in limits):
            raise TooManyAttempts("Too many failed attempts. Try again in 15 minutes.")
        connection.execute(sign_in_attempts.insert().values(name=hash_of(name), address=address, created_at=site.now()))
        stored = connection.scalar(sa.select(credentials.c.password).where(credentials.c.user == name)) or None
    expected = stored or _nobodys()
    try:
        with _HASHING:
            _HASHER.verify(expected, composed(password))
    except VerificationError:
        return False
    with site.writing() as connection:
        connection.execute(sign_in_attempts.delete().where(of_name, from_address))
    return True


def sign_in(site: Site, name: str, password: str, address: str) -> str:
    if not _is_right(site, name, password, address):
        raise Unauthenticated("The name or the password is wrong.")
    with site.writing() as connection:
        return open_session(site, connection, name, "password")


def _set_password(site: Site, connection: sa.Connection, user: str, hashed: str) -> None:
    """It ends the user's sessions."""
    upsert(connection, credentials, [{"user": user, "password": hashed}])
    connection.execute(sessions.delete().where(sessions.c.user == user))
    audit(site.acting_as(Actor.of_user(user, False, {})), connection, "password_set", f"users.{user}")


def change_password(site: Site, old: str, new: str, address: str) -> str:
    if not (user := site.actor.user) or not _is_right(site, user, old, address):
        raise BadSetting("is wrong", "old")
    hashed = _hashed(new)
    with site.writing() as connection:
        _set_password(site, connection, user, hashed)
        return open_session(site, connection, user, "password")


def _is_claimed(connection: sa.Connection) -> bool:
    return connection.execute(sa.select(users.c.name).join(credentials).where(users.c.admin)).first() is not None


def first_link(site: Site) -> str | None:
    """Until an administrator has signed in."""
    with site.writing() as connection:
        return None if _is_claimed(connection) else _new_link(site, connection, None, True)["link"]


def make_link(site: Site, user: str, sets_password: bool = True) -> dict[str, Any]:
    """It replaces the user's earlier one."""
    require_admin(site)
    with site.writing() as connection:
        if not connection.execute(users.select().where(users.c.name == user)).first():
            raise NotFound(f"There is no user '{user}'. `qualgate user list` shows them.")
        connection.execute(sign_in_links.delete().where(sign_in_links.c.user == user))
        audit(site, connection, "link_made", f"users.{user}")
        return _new_link(site, connection, user, sets_password)


def _new_link(site: Site, connection: sa.Connection, user: str | None, sets_password: bool) -> dict[str, Any]:
    key, until = secrets.token_urlsafe(32), site.now() + LINK_LIFE
    connection.execute(sign_in_links.delete().where(sign_in_links.c.expires_at <= site.now()))
    row = {"hash": hash_of(key), "user": user, "sets_password": sets_password, "expires_at": until}
    connection.execute(sign_in_links.insert(), row)
    return {
        "link": f"{public_url(connection) or 'http://127.0.0.1:8600'}/welcome?key={key}",
        "expires_at": stamp(until),
    }


def _live_link(site: Site, connection: sa.Connection, key: str) -> Row:
    live = (sign_in_links.c.hash == hash_of(key)) & (sign_in_links.c.expires_at > site.now())
    link = connection.execute(sign_in_links.select().where(live)).first()
    if link is None or (link.user is None and _is_claimed(connection)):
        raise NotFound("This link was used, or has expired. `qualgate user link NAME` makes a new one.")
    return link


def read_link(site: Site, key: str) -> Row:
    with site.reading() as connection:
        return _live_link(site, connection, key)


def redeem_link(site: Site, key: str, name: str | None, password: str | None) -> str:
    link = read_link(site, key)
    if not (user := link.user or name):
        raise BadSetting("is required", "name")
    if link.sets_password and not password:
        raise BadSetting("is required", "password")
    hashed = _hashed(password or "") if link.sets_password else None
    with site.writing() as connection:
        lock(connection, SETTINGS)
        _live_link(site, connection, key)
        connection.execute(sign_in_links.delete().where(sign_in_links.c.hash == link.hash))
        if link.user is None:
            upsert(connection, users, [{"name": user, "admin": True, "groups": {}, "created_at": site.now()}])
            audit(site.acting_as(SYSTEM), connection, "created", f"users.{user}", after={"admin": True, "groups": {}})
        if hashed:
            _set_password(site, connection, user, hashed)
        return open_session(site, connection, user, "link")

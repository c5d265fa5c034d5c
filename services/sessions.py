"""Who is signed in to the console. Only a session's hash is stored."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from ..models.access import Actor
from ..models.access_tables import credentials, sessions, users
from ..models.errors import Forbidden, Unauthenticated
from .audit import audit
from .database import insert_new
from .site import Site
from .tokens import hash_of

LIFE = timedelta(days=7)


def open_session(site: Site, connection: sa.Connection, user: str, how: str) -> str:
    key = secrets.token_urlsafe(32)
    connection.execute(sessions.delete().where(sessions.c.expires_at <= site.now()))
    connection.execute(sessions.insert().values(hash=hash_of(key), user=user, expires_at=site.now() + LIFE))
    insert_new(connection, credentials, [{"user": user}])
    audit(site.acting_as(Actor.of_user(user, False, {})), connection, "signed_in", f"users.{user}", after={"with": how})
    return key


def sign_in_as(site: Site, identity: str, provider: str) -> str:
    """For one whom a provider vouches for. Addresses are the same in any letter case."""
    with site.writing() as connection:
        names = connection.scalars(sa.select(users.c.name)).all()
        alike = [
            name
            for name in names
            if "@" in name and name.isascii() and identity.isascii() and name.lower() == identity.lower()
        ]
        if identity not in names and len(alike) != 1:
            raise Forbidden(f"There is no user '{identity}'. Ask an administrator to add you.")
        return open_session(site, connection, identity if identity in names else alike[0], provider)


def actor_in(site: Site, key: str) -> Actor:
    """With the user's roles as they are now."""
    query = sa.select(users).join(sessions).where(sessions.c.hash == hash_of(key), sessions.c.expires_at > site.now())
    with site.reading() as connection:
        if (user := connection.execute(query).first()) is None:
            raise Unauthenticated("Your session has ended. Sign in again.")
    return Actor.of_user(user.name, user.admin, user.groups)


def end_session(site: Site, key: str) -> None:
    with site.writing() as connection:
        connection.execute(sessions.delete().where(sessions.c.hash == hash_of(key)))


def csrf_token(key: str) -> str:
    return hash_of(f"csrf {key}")

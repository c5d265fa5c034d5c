"""Single values that all processes share."""

import hmac
import re
import secrets
from collections.abc import Callable
from functools import cache
from typing import Any

import sqlalchemy as sa

from ..models.errors import BadInput
from ..models.tables import site_values
from .database import insert_new, upsert
from .site import Site

PAUSE = "pause"
PUBLIC_URL = "public_url"
PREFECT_EVENTS = "prefect_events"


def site_value(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(sa.select(site_values.c.value).where(site_values.c.name == name))


def set_site_value(connection: sa.Connection, name: str, value: Any) -> None:
    if value is None:
        connection.execute(site_values.delete().where(site_values.c.name == name))
    else:
        upsert(connection, site_values, [{"name": name, "value": value}])


def is_paused(connection: sa.Connection) -> bool:
    return site_value(connection, PAUSE) is not None


def set_public_url(site: Site, url: str, given: bool) -> None:
    """One that a person gave is not replaced by another process's guess."""
    if not re.fullmatch(r"https?://[^\s<>|@?#]+", url):
        raise BadInput("The public URL must look like https://qualgate.example.com")
    with site.writing() as connection:
        if given or not (site_value(connection, PUBLIC_URL) or {}).get("given"):
            set_site_value(connection, PUBLIC_URL, {"url": url.rstrip("/"), "given": given})


def public_url(connection: sa.Connection) -> str | None:
    return (site_value(connection, PUBLIC_URL) or {}).get("url")


def pseudonyms(site: Site) -> Callable[[str], str]:
    """For ids that would be masked, so that people stay apart and can be erased. Keyed, since such ids are few."""

    @cache
    def key() -> bytes:
        with site.writing() as connection:
            insert_new(connection, site_values, [{"name": "pseudonym_key", "value": secrets.token_hex(32)}])
            return site_value(connection, "pseudonym_key").encode()

    return lambda identity: f"masked-{hmac.digest(key(), identity.encode(errors='replace'), 'sha256').hex()[:16]}"

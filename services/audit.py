"""The append-only log of who changed what."""

from typing import Any

import sqlalchemy as sa

from ..models.tables import audit_log
from .access import require_admin
from .listing import Listing, Page, Paging, no_rows
from .site import Site

_LISTING = Listing(
    audit_log.select(), [audit_log.c.id.desc()], ("actor", "action", "subject"), ("id", "actor", "action", "subject")
)


def audit(
    site: Site, connection: sa.Connection, action: str, subject: str, before: Any = None, after: Any = None
) -> None:
    """In the transaction of the change itself."""
    row = {"created_at": site.now(), "actor": site.actor.name, "action": action, "subject": subject}
    connection.execute(audit_log.insert(), row | {"before": before, "after": after})


def audit_export(site: Site, subject: str) -> None:
    with site.writing() as connection:
        audit(site, connection, "exported", subject)


def list_audit(site: Site, paging: Paging) -> Page:
    require_admin(site)
    if site.is_new:
        return no_rows()
    with site.reading() as connection:
        return _LISTING.page(connection, paging)

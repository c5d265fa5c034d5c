"""Removing stored traces, on request and by age."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from ..models.errors import BadInput
from ..models.trace_tables import erased_traces, spans, trace_scores, traces
from .access import require_admin
from .audit import audit
from .database import insert_new, lock
from .matching import AT_ONCE, MATCHING, load_traces
from .settings import stored_settings
from .site import Site
from .site_values import pseudonyms
from .trace_privacy import trace_settings

_T = traces.c


def _remove(connection: sa.Connection, workflow: str, ids: Sequence[str]) -> None:
    lock(connection, MATCHING)
    for table in (traces, spans, trace_scores):
        connection.execute(table.delete().where(table.c.workflow == workflow, table.c.trace_id.in_(ids)))


def erase_traces(site: Site, user: str | None, session: str | None) -> int:
    """In every workflow, with their scores, inputs and reasoning. The audit log does not repeat whose they were."""
    require_admin(site)
    if bool(user) == bool(session):
        raise BadInput("Name either a user or a session.")
    field, value, found = "user_id" if user else "session_id", (user or session or "")[:200], {}
    values = value, pseudonyms(site)(value)
    with site.reading() as connection:
        # One that is not ready yet has not had its user noted.
        for row in connection.execute(
            sa.select(_T.workflow, _T.trace_id).where(_T[field].in_(values) | _T.ready_at.is_not(None))
        ):
            found.setdefault(row.workflow, []).append(row.trace_id)
    count = 0
    for workflow, ids in found.items():
        for start in range(0, len(ids), AT_ONCE):
            with site.writing() as connection:
                loaded = load_traces(connection, workflow, ids[start : start + AT_ONCE])
                _remove(
                    connection,
                    workflow,
                    own := [key for key, trace in loaded.items() if getattr(trace, field) in values],
                )
                insert_new(connection, erased_traces, [{"workflow": workflow, "trace_id": key} for key in own])
            count += len(own)
    with site.writing() as connection:
        audit(site, connection, "erased", f"traces of one {field.removesuffix('_id')}", {"traces": count})
    with site.reading() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return count


def drop_expired_traces(site: Site) -> None:
    with site.reading() as connection:
        by_workflow = trace_settings(connection, stored_settings(connection).config)
    for name, own in by_workflow.items():
        count = 0
        while days := own.retention_days:
            old = sa.select(_T.trace_id).where(_T.workflow == name, _T.received_at < site.now() - timedelta(days=days))
            with site.writing() as connection:
                if not (ids := connection.scalars(old.limit(AT_ONCE)).all()):
                    if count:
                        audit(site, connection, "expired", f"traces of {name}", {"traces": count})
                    break
                _remove(connection, name, ids)
            count += len(ids)

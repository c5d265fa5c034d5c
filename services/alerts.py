"""Reading alerts, closing one by hand, and the administrators' inbox."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..decisions.alert_wording import closed
from ..models.access import GroupRole
from ..models.alerts import ENDINGS, AlertKind, AlertState, Delivery, Why
from ..models.errors import NotFound, Refused
from ..models.tables import alerts, deliveries, inbox_reads, notices
from .access import owner_of, require, require_admin, visible
from .audit import audit
from .database import insert_new, lock
from .listing import Listing, Page, Paging, Row, equal_to, fields_of, no_rows
from .notices import ALERTS, end_alert, tell_the_warned
from .site import Site

MOST_NOTICES = 200

_UNSENT = (
    sa.select(sa.func.count())
    .select_from(notices.join(deliveries))
    .where(notices.c.alert_id == alerts.c.id, deliveries.c.state.in_((Delivery.PENDING, Delivery.FAILED)))
)
_ALERTS = sa.select(alerts, alerts.c.run_id.label("run"), _UNSENT.scalar_subquery().label("unsent"))
_SEARCHED = ("policy", "workflow", "suite", "state", "kind")


def _present(row: Row) -> dict[str, Any]:
    shown = fields_of(
        row, "id", *_SEARCHED, "message", "run", "unsent", "opened_at", "ended_at", "closed_by", "close_reason"
    )
    return shown | {"held": row.held or []}


def visible_alerts(site: Site) -> sa.ColumnElement[bool]:
    """A rule's alert has no suite, and follows its workflow."""
    of_rule = visible(site, "workflows", alerts.c.workflow), visible(site, "suites", alerts.c.suite)
    return sa.true() if site.actor.admin else sa.case((alerts.c.kind == AlertKind.RULE, of_rule[0]), else_=of_rule[1])


def _require(site: Site, connection: sa.Connection, role: GroupRole, alert: Row) -> None:
    require(site, connection, role, *_owner(alert), f"alert {alert.id}")


def _owner(alert: Row) -> tuple[str, str]:
    return ("workflows", alert.workflow) if alert.kind == AlertKind.RULE else ("suites", alert.suite)


def may_close(site: Site, alert_id: int) -> bool:
    with site.reading() as connection:
        return may(site.actor, "write", owner_of(connection, *_owner(_find(connection, alert_id))))


def list_alerts(site: Site, paging: Paging, policy: str | None = None, state: str | None = None) -> Page:
    if site.is_new:
        return no_rows()
    listing = Listing(_ALERTS, [alerts.c.id.desc()], (*_SEARCHED, "message"), ("id", "opened_at", *_SEARCHED), _present)
    with site.reading() as connection:
        if policy is not None:
            require(site, connection, "read", "policies", policy)
        which = equal_to(alerts, policy=policy, state=state)
        return listing.page(connection, paging, which, visible_alerts(site))


def _find(connection: sa.Connection, alert_id: int) -> Row:
    if not 0 < alert_id < 2**31 or (row := connection.execute(_ALERTS.where(alerts.c.id == alert_id)).first()) is None:
        raise NotFound(f"There is no alert {alert_id}. `qualgate alerts list` shows them.")
    return row


def read_alert(site: Site, alert_id: int) -> dict[str, Any]:
    """With its latest notices, oldest first, and what became of each."""
    with site.reading() as connection:
        alert = _find(connection, alert_id)
        _require(site, connection, "read", alert)
        query = sa.select(notices, notices.c.run_id.label("run")).where(notices.c.alert_id == alert_id)
        rows = connection.execute(query.order_by(notices.c.id.desc()).limit(MOST_NOTICES)).all()[::-1]
        timeline = {
            row.id: fields_of(row, "id", "why", "run", "verdict", "message", "created_at") | {"deliveries": []}
            for row in rows
        }
        query = deliveries.select().where(deliveries.c.notice_id.in_(timeline)).order_by(deliveries.c.id)
        for row in connection.execute(query):
            shown = fields_of(row, "channel", "state", "detail", "tries", "sent_at", "next_try_at")
            timeline[row.notice_id]["deliveries"].append(shown)
    return _present(alert) | {"notices": list(timeline.values())}


def close_alert(site: Site, alert_id: int, reason: str) -> dict[str, Any]:
    with site.writing() as connection:
        lock(connection, ALERTS)
        alert = _find(connection, alert_id)
        _require(site, connection, "write", alert)
        if alert.state != AlertState.OPEN:
            raise Refused(f"Alert {alert_id} is already {alert.state}.")
        tell_the_warned(site, connection, alert, Why.CLOSED, closed(alert.policy, site.actor.name, reason))
        end_alert(site, connection, alert, AlertState.CLOSED, closed_by=site.actor.name, close_reason=reason)
        after = {"state": AlertState.CLOSED, "reason": reason}
        audit(site, connection, "closed", f"alerts.{alert_id}", {"state": alert.state, "message": alert.message}, after)
    return read_alert(site, alert_id)


def _inbox(site: Site) -> sa.Select[*tuple[Any, ...]]:
    """Every administrator has the same notices, and marks them read alone."""
    read = (inbox_reads.c.notice_id == notices.c.id) & (inbox_reads.c.reader == site.actor.name)
    source = notices.join(alerts).join(deliveries).outerjoin(inbox_reads, read)
    columns = notices.c.id, notices.c.alert_id, alerts.c.policy, notices.c.run_id.label("run"), notices.c.why
    marks = notices.c.why.not_in(ENDINGS).label("important"), inbox_reads.c.reader.is_not(None).label("read")
    query = sa.select(*columns, notices.c.message, notices.c.created_at, *marks).select_from(source)
    return query.where(deliveries.c.channel.is_(None), deliveries.c.state == Delivery.SENT)


def list_inbox(site: Site, paging: Paging, unread: bool = False) -> Page:
    require_admin(site)
    listing = Listing(_inbox(site), [notices.c.id.desc()], ("policy", "message"), ("id", "policy"))
    with site.reading() as connection:
        return listing.page(connection, paging, [inbox_reads.c.reader.is_(None)] if unread else [])


def mark_read(site: Site, ids: list[int] | None) -> int:
    """These notices, or all. Returns how many were unread."""
    require_admin(site)
    query = _inbox(site).where(inbox_reads.c.reader.is_(None), sa.true() if ids is None else notices.c.id.in_(ids))
    with site.writing() as connection:
        rows = [{"reader": site.actor.name, "notice_id": row.id} for row in connection.execute(query)]
        insert_new(connection, inbox_reads, rows)
    return len(rows)

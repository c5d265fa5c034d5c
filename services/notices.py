"""Opening and ending alerts, and putting their notices in the outbox. All in the caller's transaction."""

import secrets
from typing import Any

import sqlalchemy as sa

from ..decisions.alert_wording import trigger_works
from ..decisions.alerting import Told, why_warn, withheld
from ..models.alerts import WARNINGS, AlertKind, AlertState, Delivery, Why
from ..models.policies import Alerts, Policy
from ..models.results import Verdict
from ..models.tables import alerts, deliveries, notices
from .database import lock
from .listing import Row
from .settings import stored_body
from .site import Site

ALERTS = "alerts"
"""The lock under which alerts change."""
INBOX = None


def open_alert(connection: sa.Connection, kind: AlertKind, policy: str) -> Row | None:
    return connection.execute(alerts.select().where(alerts.c.open_for == f"{kind} {policy}")).first()


def update_alert(connection: sa.Connection, alert: Row, **values: Any) -> None:
    connection.execute(alerts.update().where(alerts.c.id == alert.id).values(values))


def warn(
    site: Site,
    connection: sa.Connection,
    kind: AlertKind,
    about: dict[str, Any],
    settings: Alerts,
    verdict: Verdict | None = None,
) -> tuple[Row, Why, bool]:
    """Open the policy's alert of this kind or join it. Returns it, and whether anyone is being told.

    `about` holds the alert's policy, workflow, suite, message and run_id.
    """
    alert = open_alert(connection, kind, about["policy"])
    if is_new := alert is None:
        new = {"key": secrets.token_hex(8), "kind": kind, "state": AlertState.OPEN, "opened_at": site.now()}
        insert = alerts.insert().values(**about, **new, open_for=f"{kind} {about['policy']}")
        alert = connection.execute(insert.returning(alerts)).one()
    else:
        update_alert(connection, alert, **about)
    degraded, told = verdict is Verdict.DEGRADED, _told(connection, alert)
    why = why_warn(is_new, degraded, was_degraded(alert))
    destinations = {
        channel: withheld(told.get(channel), degraded, settings.cooldown, site.now())
        for channel in (INBOX, *settings.channels)
    }
    _give(site, connection, alert, why, about["message"], about["run_id"], verdict, destinations)
    return alert, why, None in destinations.values()


def was_degraded(alert: Row) -> bool:
    if alert.kind == AlertKind.QUALITY:
        return not all(each.get("of_invalid") for each in alert.remembered or ())
    return "threshold" in (alert.remembered or ())


def tell_the_warned(
    site: Site,
    connection: sa.Connection,
    alert: Row,
    why: Why,
    message: str,
    run_id: int | None = None,
    verdict: Verdict | None = None,
) -> None:
    destinations: dict[str | None, str | None] = dict.fromkeys(_told(connection, alert))
    for channel in filter(None, destinations) if why is Why.CLOSED else ():
        if (stored_body(connection, "channels", channel) or {}).get("webhook"):
            destinations[channel] = "a webhook's status is firing or resolved, and a closed alert is neither"
    _give(site, connection, alert, why, message, run_id, verdict, destinations)


def end_alert(site: Site, connection: sa.Connection, alert: Row, state: AlertState, **values: Any) -> None:
    update_alert(connection, alert, state=state, open_for=None, held=None, ended_at=site.now(), **values)


def warn_about_trigger(
    site: Site, connection: sa.Connection, kind: AlertKind, name: str, policy: Policy, message: str
) -> None:
    """With alerts switched off, the skip is the only record."""
    if policy.alerts.enabled:
        lock(connection, ALERTS)
        about = {"policy": name, "workflow": policy.workflow, "suite": policy.suite, "message": message, "run_id": None}
        warn(site, connection, kind, about, policy.alerts)


def resolve_trigger_alert(site: Site, connection: sa.Connection, kind: AlertKind, policy: str) -> None:
    lock(connection, ALERTS)
    if alert := open_alert(connection, kind, policy):
        tell_the_warned(site, connection, alert, Why.RESOLVED, trigger_works(policy, kind))
        end_alert(site, connection, alert, AlertState.RESOLVED)


def _told(connection: sa.Connection, alert: Row) -> dict[str | None, Told]:
    """By destination. A warning that is still on its way counts, since what follows it is sent after it."""
    degraded = sa.func.max(sa.case((notices.c.verdict == Verdict.DEGRADED, 1), else_=0))
    last_sent = sa.func.max(sa.case((notices.c.id > alert.cooldown_after, deliveries.c.sent_at)))
    given = deliveries.c.state.in_((Delivery.PENDING, Delivery.SENT)) & notices.c.why.in_(WARNINGS)
    query = sa.select(deliveries.c.channel, degraded, last_sent).join_from(notices, deliveries)
    rows = connection.execute(query.where(notices.c.alert_id == alert.id, given).group_by(deliveries.c.channel))
    return {channel: Told(bool(of_degraded), sent) for channel, of_degraded, sent in rows}


def _give(
    site: Site,
    connection: sa.Connection,
    alert: Row,
    why: Why,
    message: str,
    run_id: int | None,
    verdict: Verdict | None,
    destinations: dict[str | None, str | None],
) -> None:
    """Each destination comes with the reason why it is left out, or None."""
    now = site.now()
    notice = {"alert_id": alert.id, "run_id": run_id, "why": why, "verdict": verdict, "message": message}
    notice_id = connection.scalar(notices.insert().values(**notice, created_at=now).returning(notices.c.id))
    for channel, reason in destinations.items():
        state = Delivery.WITHHELD if reason else Delivery.SENT if channel is INBOX else Delivery.PENDING
        times = {"sent_at": now} if state is Delivery.SENT else {"next_try_at": now} if not reason else {}
        values = {"notice_id": notice_id, "channel": channel, "state": state, "detail": reason}
        connection.execute(deliveries.insert().values(values | times))

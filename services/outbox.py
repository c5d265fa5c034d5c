"""Sending notices: in order for each channel, at least once, and marked as sent only afterwards."""

import asyncio
import logging
import secrets
from typing import Any

import sqlalchemy as sa

from ..decisions.alerting import next_try
from ..models.alerts import Delivery, Notice, Why
from ..models.channels import Channel
from ..models.tables import alerts, deliveries, notices
from .access import require_admin
from .editing import read_entry
from .leases import drop_lease, take_lease, this_process
from .listing import Row
from .settings import stored_body
from .site import Site
from .site_values import public_url

_PENDING = deliveries.c.state == Delivery.PENDING

log = logging.getLogger(__name__)


def next_in_line(site: Site) -> list[Row]:
    """The oldest pending delivery of each channel."""
    first = sa.select(sa.func.min(deliveries.c.id)).where(_PENDING).group_by(deliveries.c.channel)
    with site.reading() as connection:
        return list(connection.execute(deliveries.select().where(deliveries.c.id.in_(first))))


def due_channels(site: Site) -> list[str]:
    return [row.channel for row in next_in_line(site) if row.next_try_at <= site.now()]


async def send_pending(site: Site, channel: str) -> None:
    """Until the channel has nothing left, or a send fails. One process at a time."""
    lease, me = f"channel {channel}", this_process()
    try:
        while await asyncio.to_thread(take_lease, site, lease, me):
            found = await asyncio.to_thread(_oldest, site, channel)
            if found is None or not await _send(site, *found):
                return
    finally:
        await asyncio.to_thread(drop_lease, site, lease, me)


def _oldest(site: Site, channel: str) -> tuple[Row, Channel | None, Notice] | None:
    own = deliveries.c.id, deliveries.c.channel, deliveries.c.tries, deliveries.c.notice_id
    said = (
        notices.c.alert_id,
        notices.c.run_id,
        notices.c.why,
        notices.c.verdict,
        notices.c.message,
        notices.c.created_at,
    )
    about = alerts.c.key, alerts.c.policy, alerts.c.workflow, alerts.c.suite
    query = sa.select(*own, *said, *about).select_from(deliveries.join(notices).join(alerts))
    with site.reading() as connection:
        row = connection.execute(
            query.where(_PENDING, deliveries.c.channel == channel).order_by(own[0]).limit(1)
        ).first()
        body, address = stored_body(connection, "channels", channel), public_url(connection)
    if row is None:
        return None
    notice = Notice(
        f"{row.key}-{row.notice_id}",
        row.key,
        why=Why(row.why),
        run=row.run_id,
        url=address and (f"{address}/runs/{row.run_id}" if row.run_id else f"{address}/alerts/{row.alert_id}"),
        language=(body or {}).get("language", "en"),
        **{
            key: getattr(row, key)
            for key in ("alert_id", "message", "created_at", "policy", "workflow", "suite", "verdict")
        },
    )
    return row, body and Channel.model_validate(body), notice


async def _send(site: Site, delivery: Row, channel: Channel | None, notice: Notice) -> bool:
    """Whether the next one may follow."""
    from ..clients.channels import NotSent, send_notice

    tries = delivery.tries + 1
    values: dict[str, Any] = {"state": Delivery.FAILED, "detail": "the channel was removed", "next_try_at": None}
    if channel:
        try:
            await send_notice(channel, notice, site.now())
            values |= {"state": Delivery.SENT, "detail": None, "sent_at": site.now()}
        except NotSent as failure:
            values["detail"] = str(failure)
            if wait := next_try(tries, failure.status, failure.retry_after):
                values |= {"state": Delivery.PENDING, "next_try_at": site.now() + wait}
    await asyncio.to_thread(_mark, site, delivery.id, values | {"tries": tries})
    outcome = f"failed: {values['detail']}" if values["detail"] else "is sent"
    level, fields = logging.WARNING if values["detail"] else logging.INFO, {"alert": notice.alert_id, "tries": tries}
    log.log(level, "A notice to %s %s", delivery.channel, outcome, extra={"fields": fields})
    return values["state"] is not Delivery.PENDING


def _mark(site: Site, delivery_id: int, values: dict[str, Any]) -> None:
    with site.writing() as connection:
        connection.execute(deliveries.update().where(deliveries.c.id == delivery_id).values(values))


async def send_test(site: Site, name: str, channel: Channel | None = None) -> dict[str, Any]:
    """At once, past the outbox, so that the caller learns how it went."""
    from ..clients.channels import NotSent, send_notice

    require_admin(site)
    channel = channel or Channel.model_validate(
        (await asyncio.to_thread(read_entry, site, "channels", name))["settings"]
    )
    key, message = f"test-{secrets.token_hex(8)}", f"This is a test of the channel {name}. Nothing is wrong."
    try:
        await send_notice(
            channel, Notice(key, key, None, Why.TEST, message, site.now(), language=channel.language), site.now()
        )
    except NotSent as failure:
        return {"channel": name, "sent": False, "error": str(failure)}
    return {"channel": name, "sent": True, "error": None}

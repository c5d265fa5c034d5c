"""Alerts, the inbox, and trying a channel."""

from typing import Annotated, Any

from pydantic import Field

from ...models.alerts import AlertState
from ...models.errors import Refused
from ...models.fields import Count, Line, Settings
from ...services import alerts
from ...services.outbox import send_test
from .. import replies
from ..routing import Acting, AdminRoute, MemberRoute, Paged, router

routes, admin = router(MemberRoute, "alerts"), router(AdminRoute, "alerts")


class Closing(Settings):
    reason: Line


class Reading(Settings):
    ids: Annotated[list[Count], Field(max_length=1000)] | None = None
    """By default, all."""


@routes.get("/alerts", response_model=replies.Page[replies.Alert])
def list_alerts(site: Acting, paging: Paged, policy: str | None = None, state: AlertState | None = None) -> Any:
    return alerts.list_alerts(site, paging, policy, state)


@routes.get("/alerts/{alert_id}", response_model=replies.AlertTimeline)
def read_alert(site: Acting, alert_id: int) -> Any:
    """With its notices, and what became of each."""
    return alerts.read_alert(site, alert_id)


@routes.post("/alerts/{alert_id}/close", response_model=replies.AlertTimeline)
def close_alert(site: Acting, alert_id: int, closing: Closing) -> Any:
    return alerts.close_alert(site, alert_id, closing.reason)


@admin.get("/inbox", response_model=replies.Page[replies.InboxNotice])
def list_inbox(site: Acting, paging: Paged, unread: bool = False) -> Any:
    return alerts.list_inbox(site, paging, unread)


@admin.post("/inbox/read")
def mark_read(site: Acting, reading: Reading | None = None) -> dict[str, int]:
    return {"marked": alerts.mark_read(site, reading and reading.ids)}


@admin.post("/channels/{name}/test", response_model=replies.Tested)
async def test_channel(site: Acting, name: str) -> Any:
    """Send a test alert now. If it does not arrive, the answer is 409, with the cause."""
    if not (result := await send_test(site, name))["sent"]:
        raise Refused(f"Not sent to {name}: {result['error']}")
    return result

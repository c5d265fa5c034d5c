"""The inbox, the alerts, and one alert's timeline."""

from fastapi import Response

from ...models.alerts import AlertState
from ...services.alerts import list_alerts, list_inbox, may_close, read_alert
from .pages import Paged, Shown, page_router

pages = page_router()


@pages.get("/inbox")
def inbox_page(screen: Shown, paging: Paged, unread: bool = False) -> Response:
    return screen.page("alerts/inbox", found=list_inbox(screen.site, paging, unread))


@pages.get("/alerts")
def alerts_page(screen: Shown, paging: Paged, state: AlertState | None = None, policy: str | None = None) -> Response:
    return screen.page("alerts/list", found=list_alerts(screen.site, paging, policy, state), states=list(AlertState))


@pages.get("/alerts/{alert_id}")
def alert_page(screen: Shown, alert_id: int) -> Response:
    return screen.page(
        "alerts/alert", alert=read_alert(screen.site, alert_id), writable=may_close(screen.site, alert_id)
    )

"""Deploy events that Prefect has stored, whether or not a flow run got to them."""

import asyncio
from datetime import datetime, timedelta

from prefect.client.orchestration import PrefectClient
from prefect.events.filters import EventFilter

from ..models.triggers import DEPLOYED_EVENT
from ..services.deploying import receive_prefect_event
from ..services.site import PREFECT, Site
from ..services.site_values import PREFECT_EVENTS, set_site_value, site_value

# An event is filed under its sender's time, and some seconds after it was sent.
OVERLAP = timedelta(minutes=10)
PAGE = 50  # The most that Prefect gives at once.


def _read_from(site: Site, up_to: datetime | None = None) -> datetime:
    """Where the next reading starts. A new site does not go back to events from before its time."""
    with site.writing() as connection:
        stored = site_value(connection, PREFECT_EVENTS)
        since = datetime.fromisoformat(stored) if stored else site.now()
        since = max(since, up_to - OVERLAP) if up_to else since
        set_site_value(connection, PREFECT_EVENTS, since.isoformat())
    return since


async def catch_up_on_events(site: Site, client: PrefectClient) -> None:
    now, since = site.now(), await asyncio.to_thread(_read_from, site)
    which = {"occurred": {"since": since, "until": now + OVERLAP}, "event": {"name": [DEPLOYED_EVENT]}, "order": "ASC"}
    page = await client.read_events(EventFilter.model_validate(which), limit=PAGE)
    while page:
        for event in page.events:
            await asyncio.to_thread(receive_prefect_event, site.acting_as(PREFECT), event.model_dump(mode="json"))
        page = await page.get_next_page(client)
    await asyncio.to_thread(_read_from, site, now)

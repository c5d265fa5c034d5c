"""The site-wide pause."""

from typing import Any

from ..models.results import UNFINISHED
from ..models.tables import runs
from .access import require_admin
from .audit import audit
from .database import lock
from .listing import stamp
from .ownership import QUEUE, back_in_queue
from .site import Site
from .site_values import PAUSE, set_site_value, site_value


def current_pause(site: Site) -> dict[str, Any] | None:
    if site.is_new:
        return None
    with site.reading() as connection:
        return site_value(connection, PAUSE)


def pause(site: Site, reason: str = "") -> int:
    """Returns how many runs were stopped. They keep what they have stored, and go on after the pause."""
    require_admin(site)
    value = {"by": site.actor.name, "since": stamp(site.now()), "reason": reason}
    under_way = runs.c.state.in_(UNFINISHED) & (runs.c.holder.is_not(None) | runs.c.flow_run_id.is_not(None))
    with site.writing() as connection:
        lock(connection, QUEUE)
        audit(site, connection, "paused", "site", site_value(connection, PAUSE), value)
        set_site_value(connection, PAUSE, value)
        return connection.execute(runs.update().where(under_way).values(back_in_queue(site))).rowcount


def resume(site: Site) -> bool:
    """Whether it was paused."""
    require_admin(site)
    with site.writing() as connection:
        lock(connection, QUEUE)
        if before := site_value(connection, PAUSE):
            audit(site, connection, "resumed", "site", before)
            set_site_value(connection, PAUSE, None)
    return bool(before)

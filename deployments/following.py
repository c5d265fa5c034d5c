"""Seeing a queued run through: `serve` runs it if it is up, and otherwise this process does."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from ..models.errors import Paused, Superseded
from ..models.results import UNFINISHED, Reason, ReasonCode
from ..models.text import excerpt
from ..services.attempt import run_directly
from ..services.history import Run, find_run, read_run
from ..services.leases import SERVE, live_lease
from ..services.listing import Row
from ..services.outbox import next_in_line, send_pending
from ..services.planning import Draft
from ..services.recovery import end_run, is_orphan, record_death
from ..services.site import Site
from ..services.site_values import is_paused
from .environment import enter_environment, outside_prefect

POLL_SECONDS = 0.1
SEND_POLLS = 30


async def follow(
    site: Site, run_id: int, on_progress: Callable[[Run], None] | None = None, candidate: Draft | None = None
) -> Run:
    """A candidate is always run here: its settings, its keys and its code are this machine's."""
    while True:
        with site.reading() as connection:
            run, served = find_run(connection, run_id), live_lease(site, connection, SERVE)
            paused = is_paused(connection)
        if run.state not in UNFINISHED:
            return run
        if paused:
            raise Paused(f"The site is paused. Run {run_id} keeps what it has, and goes on after `qualgate resume`.")
        if on_progress:
            on_progress(run)
        if (served and not candidate) or (run.holder and not is_orphan(site, run)):
            await asyncio.sleep(POLL_SECONDS)
        elif run.holder:
            record_death(site, run)
        else:
            watcher = asyncio.create_task(_watch(site, run_id, on_progress)) if on_progress else None
            try:
                await (run_directly(site, run.id, run.attempt, candidate) if candidate else _run_here(site, run))
            finally:
                if watcher:
                    watcher.cancel()


async def _watch(site: Site, run_id: int, on_progress: Callable[[Run], None]) -> None:
    while True:
        on_progress(await asyncio.to_thread(read_run, site, run_id))
        await asyncio.sleep(2 * POLL_SECONDS)


async def _run_here(site: Site, run: Run) -> None:
    if not outside_prefect():
        await run_directly(site, run.id, run.attempt)
        return
    enter_environment(site)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # The log is in the Prefect UI.
    from .flow_runs import run_as_flow

    cause = "Its flow run ended before the run did."
    try:
        await run_as_flow(run)
    except Exception as error:
        cause = excerpt(str(error) or repr(error), 300)
    with suppress(Superseded):  # As it should be: the flow has ended the run, or let it go.
        end_run(site, run, Reason(ReasonCode.DISPATCH_FAILED, f"The run could not be started on Prefect. {cause}"))


async def flush_outbox(site: Site) -> list[Row]:
    """Try every pending send, or give `serve`, which has the secrets, a moment to. Returns what is still stuck."""
    if not (waiting := next_in_line(site)):
        return []
    with site.reading() as connection:
        served = live_lease(site, connection, SERVE)
    if not served:
        await asyncio.gather(*(send_pending(site, row.channel) for row in waiting))
    for _ in range(SEND_POLLS if served else 0):
        if all(row.tries for row in next_in_line(site)):
            break
        await asyncio.sleep(POLL_SECONDS)
    return [row for row in next_in_line(site) if row.tries]

"""What `serve` looks after without Prefect: rollouts, changes, missed ticks, the outbox and ready traces."""

import asyncio
from collections.abc import Callable

from ..models.triggers import Trigger
from ..services.changes import look_for_change, watched
from ..services.history import Run
from ..services.matching import AT_ONCE, match_ready
from ..services.outbox import due_channels, send_pending
from ..services.pausing import current_pause
from ..services.recovery import unfinished_runs
from ..services.rollouts import probe_due, probe_rollout
from ..services.scheduling import fire_schedule, missed_ticks
from ..services.settings import stored_config
from ..services.site import Site
from .loops import Jobs


async def watch_rollouts(site: Site, jobs: Jobs) -> None:
    waiting: dict[str, list[Run]] = {}
    for run in await asyncio.to_thread(unfinished_runs, site):
        if probe_due(site, run) and run.holder is None and run.trigger != Trigger.CANDIDATE:
            waiting.setdefault(run.workflow, []).append(run)
    if waiting and not await asyncio.to_thread(current_pause, site):
        for workflow in waiting:
            jobs.start(
                f"Waiting for the rollout of {workflow}", probe_rollout, site, [run.id for run in waiting[workflow]]
            )


async def poll_triggers(site: Site, jobs: Jobs) -> None:
    for policy in await asyncio.to_thread(missed_ticks, site):
        jobs.start(f"The schedule of {policy}", fire_schedule, site, policy)
    config = await asyncio.to_thread(stored_config, site)
    for workflow, policies in watched(config).items():
        jobs.start(f"Looking for a change in {workflow}", look_for_change, site, config, workflow, policies)


async def deliver_notices(site: Site, jobs: Jobs) -> None:
    for channel in await asyncio.to_thread(due_channels, site):
        jobs.start(f"Sending to {channel}", send_pending, site, channel)


async def match_traces(site: Site, intake_is_full: Callable[[], bool] = lambda: False) -> None:
    """While senders wait, it does one round at a time: they drop spans, whereas a late score loses nothing."""
    while await asyncio.to_thread(match_ready, site) == AT_ONCE and not intake_is_full():
        pass

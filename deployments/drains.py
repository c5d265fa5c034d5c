"""A flow run that drains trace scores whenever some are due, and more of them for a backlog."""

import asyncio
from datetime import datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.states import Crashed

from ..services.draining import BATCH_SIZE, LANES
from ..services.score_queue import count_due, has_limited_judge, is_being_drained
from ..services.site import Site
from .flow_runs import CALL_SECONDS, Deployments
from .reconciling import read_flow_runs

MOST_WITH_WORKERS = 4
# Scores are due, and nothing has claimed one for this long: whatever Prefect shows as running is dead.
STALLED = timedelta(seconds=20)


class Drains:
    def __init__(self, site: Site, client: PrefectClient, deployments: Deployments, workers: bool) -> None:
        self._site = site
        self._client = client
        self._deployments = deployments
        self._most = MOST_WITH_WORKERS if workers else 1
        self._idle_since: dict[UUID, datetime] = {}

    async def dispatch(self) -> None:
        each = 5 * LANES * BATCH_SIZE
        if not (due := await asyncio.to_thread(count_due, self._site, each * self._most)):
            self._idle_since.clear()
            return
        which = {"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}}
        going, now = await read_flow_runs(self._client, [self._deployments.score], **which), self._site.now()
        busy = await asyncio.to_thread(is_being_drained, self._site)
        started = [] if busy else [run.id for run in going if run.state and not run.state.is_scheduled()]
        self._idle_since = {run_id: self._idle_since.get(run_id, now) for run_id in started}
        most = 1 if await asyncio.to_thread(has_limited_judge, self._site) else self._most
        async with asyncio.timeout(CALL_SECONDS):
            for run_id in (run_id for run_id, since in self._idle_since.items() if now - since > STALLED):
                await self._client.set_flow_run_state(run_id, Crashed(message="Its process is gone."), force=True)
            if len(going) < min(most, 1 + due // each):
                await self._client.create_flow_run_from_deployment(self._deployments.score, tags=["qualgate", "traces"])

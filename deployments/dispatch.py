"""Keeps Prefect's flow runs in step with the database: one for each queued run, and none left Running for ever."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from ..decisions.dispatching import Waiting, next_up
from ..models.errors import Refused, Superseded
from ..models.results import Reason, ReasonCode
from ..models.text import excerpt
from ..services.history import Run
from ..services.ownership import link_flow_run
from ..services.recovery import cancel_run, end_run, is_orphan, record_death, unfinished_runs
from ..services.site import Site
from .flow_runs import flow_run_fields

PATIENCE = timedelta(seconds=60)
CALL_SECONDS = 10

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, site: Site, client: PrefectClient, deployment_id: UUID) -> None:
        self._site = site
        self._client = client
        self._deployment_id = deployment_id
        self._failing_since: dict[int, datetime] = {}

    async def dispatch(self) -> None:
        runs = {run.id: run for run in await asyncio.to_thread(unfinished_runs, self._site)}
        waiting = (
            Waiting(run.id, None if run.source_id else run.workflow, bool(run.holder or run.flow_run_id))
            for run in runs.values()
        )
        for run_id in next_up(waiting):
            with suppress(Superseded):
                await self._create_flow_run(runs[run_id])

    async def _create_flow_run(self, run: Run) -> None:
        key = f"{run.created_at.isoformat()} {run.id} {run.attempt}"  # Ids start again in a new database.
        try:
            async with asyncio.timeout(CALL_SECONDS):
                flow_run = await self._client.create_flow_run_from_deployment(
                    self._deployment_id, idempotency_key=key, **flow_run_fields(run)
                )
        except Exception as error:
            now = self._site.now()
            if now - self._failing_since.setdefault(run.id, now) >= PATIENCE:
                message = f"Prefect did not take the run for {PATIENCE.seconds} s: {excerpt(repr(error))}"
                await asyncio.to_thread(end_run, self._site, run, Reason(ReasonCode.DISPATCH_FAILED, message))
            return
        self._failing_since.pop(run.id, None)
        await asyncio.to_thread(link_flow_run, self._site, run, str(flow_run.id))
        log.info("Run %s of %s is flow run %s", run.id, run.policy, flow_run.id)

    async def reconcile(self) -> None:
        for run in await asyncio.to_thread(unfinished_runs, self._site):
            if is_orphan(self._site, run) or (run.flow_run_id and not run.holder and await self._never_came(run)):
                log.warning("Run %s lost its process", run.id)
                await asyncio.to_thread(record_death, self._site, run)
                await self.close_flow_runs([run])

    async def _never_came(self, run: Run) -> bool:
        """Whether a flow run that has not claimed its run no longer will."""
        try:
            async with asyncio.timeout(CALL_SECONDS):
                state = (await self._client.read_flow_run(UUID(run.flow_run_id))).state
        except ObjectNotFound:
            return True
        if state is None or state.is_scheduled():
            return False
        if state.is_cancelled():
            with suppress(Refused):
                await asyncio.to_thread(cancel_run, self._site, run.id)
            return False
        return state.is_final() or self._site.now() - state.timestamp > PATIENCE

    async def close_flow_runs(self, runs: Iterable[Run]) -> None:
        """Prefect leaves a flow run Running when its runner died with it."""
        for run in runs:
            if run.flow_run_id:
                with suppress(Exception):
                    async with asyncio.timeout(CALL_SECONDS):
                        state = Crashed(message=f"The process of run {run.id} is gone.")
                        await self._client.set_flow_run_state(run.flow_run_id, state)

"""Keeps Prefect's flow runs in step with the database: one for each queued run, and none left Running for ever."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import State
from prefect.client.orchestration import PrefectClient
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
            orphan = is_orphan(self._site, run)
            if not orphan and (run.holder or not run.flow_run_id):
                continue
            states = await self._states(run.flow_run_id) if run.flow_run_id else []
            if _cancelled_by_a_person(states):
                with suppress(Refused):
                    await asyncio.to_thread(cancel_run, self._site, run.id)
            elif orphan or self._will_never_claim(states):
                log.warning("Run %s lost its process", run.id)
                await asyncio.to_thread(record_death, self._site, run)
                if states and not states[-1].is_final():  # Prefect leaves it Running when the runner died too.
                    await self._client.set_flow_run_state(run.flow_run_id, Crashed(message="Its process is gone."))

    async def _states(self, flow_run_id: str) -> list[State[Any]]:
        """Oldest first; none for a flow run that Prefect does not know."""
        async with asyncio.timeout(CALL_SECONDS):
            return await self._client.read_flow_run_states(UUID(flow_run_id))

    def _will_never_claim(self, states: list[State[Any]]) -> bool:
        if not states or states[-1].is_final():
            return True
        return not states[-1].is_scheduled() and self._site.now() - states[-1].timestamp > PATIENCE


def _cancelled_by_a_person(states: list[State[Any]]) -> bool:
    """A runner that shuts down also cancels its flow runs, but straight to Cancelled, and only those that it took."""
    taken = any(state.is_pending() for state in states)
    return any(state.is_cancelling() or (state.is_cancelled() and not taken) for state in states)

"""Where Prefect and the database disagree: runs without a process, and flow runs without a run."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from prefect import State
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from ..decisions.dispatching import patience
from ..flows.run import final_state
from ..models.errors import Refused, Superseded
from ..models.results import Reason, ReasonCode
from ..services.history import Run, report, run_of_flow_run
from ..services.recovery import cancel_run, end_overtaken, end_run, is_orphan, record_death, unfinished_runs
from ..services.site import PREFECT, Site
from .flow_runs import CALL_SECONDS, Deployments

# For a process that was started to claim its run, or one whose run has ended to say so.
STARTING = timedelta(seconds=40)
PAGE = 200  # The most that Prefect gives at once.

log = logging.getLogger(__name__)


async def read_flow_runs(client: PrefectClient, deployments: list[UUID] | None, **which: Any) -> list[FlowRun]:
    """The first page."""
    of = DeploymentFilter.model_validate({"id": {"any_": deployments}}) if deployments else None
    async with asyncio.timeout(CALL_SECONDS):
        return await client.read_flow_runs(deployment_filter=of, flow_run_filter=FlowRunFilter.model_validate(which))


class Reconciler:
    def __init__(
        self, site: Site, client: PrefectClient, deployments: Deployments, runner_since: datetime | None
    ) -> None:
        """`runner_since` is when this process started its own runner. What an earlier one had taken is dead."""
        self._runner_since = runner_since
        self._site = site
        self._client = client
        self._deployments = deployments
        self._last_progress = site.now()
        self._strays: dict[UUID, datetime] = {}

    async def reconcile(self) -> None:
        await asyncio.to_thread(end_overtaken, self._site)
        runs = await asyncio.to_thread(unfinished_runs, self._site)
        linked, states = [run.flow_run_id for run in runs if run.flow_run_id], {}
        for start in range(0, len(linked), PAGE):
            found = await read_flow_runs(self._client, None, id={"any_": linked[start : start + PAGE]})
            states |= {str(flow_run.id): flow_run.state for flow_run in found}
        if any(run.holder for run in runs):
            self._last_progress = self._site.now()
        for run in runs:
            with suppress(Superseded, Refused):
                await self._reconcile(run, states.get(run.flow_run_id))

    async def _reconcile(self, run: Run, state: State[Any] | None) -> None:
        site, on_its_way = self._site, bool(run.flow_run_id and not run.holder)
        if state and (state.is_cancelling() or state.is_cancelled()) and await self._cancelled_by_a_person(run):
            await asyncio.to_thread(cancel_run, site.acting_as(PREFECT), run.id)
        elif is_orphan(site, run) or (on_its_way and self._will_never_claim(state)):
            log.warning("Run %s lost its process", run.id, extra={"fields": {"run": run.id}})
            await asyncio.to_thread(record_death, site, run)
            if state and not state.is_final():  # Prefect leaves it Running when the runner died too.
                await self._set_state(run.flow_run_id, Crashed(message="Its process is gone."))
        elif on_its_way and state and self._nobody_takes(run, state):
            message = f"No worker took the run for {patience(run.trigger).seconds} s."
            await asyncio.to_thread(end_run, site, run, Reason(ReasonCode.DISPATCH_FAILED, message))

    def _nobody_takes(self, run: Run, state: State[Any]) -> bool:
        """While other runs score, the workers are only busy."""
        idle = self._site.now() - max(state.timestamp, self._last_progress)
        return state.is_scheduled() and idle > patience(run.trigger)

    async def _cancelled_by_a_person(self, run: Run) -> bool:
        """A runner that shuts down also cancels flow runs, but straight to Cancelled, and only those it took."""
        async with asyncio.timeout(CALL_SECONDS):
            states = await self._client.read_flow_run_states(UUID(run.flow_run_id))
        taken = any(state.is_pending() for state in states)
        return any(state.is_cancelling() or (state.is_cancelled() and not taken) for state in states)

    def _will_never_claim(self, state: State[Any] | None) -> bool:
        if state is None or state.is_final():
            return True
        patient_since = self._site.now() - STARTING
        return not state.is_scheduled() and state.timestamp < max(patient_since, self._runner_since or patient_since)

    async def end_strays(self) -> None:
        """Flow runs whose last word Prefect missed, which it would show as under way for ever."""
        ours, now = [self._deployments.run, self._deployments.deploy], self._site.now()
        going = await read_flow_runs(self._client, ours, state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}})
        linked = {run.flow_run_id for run in await asyncio.to_thread(unfinished_runs, self._site)}
        self._strays = {each.id: self._strays.get(each.id, now) for each in going if str(each.id) not in linked}
        for flow_run_id, since in self._strays.items():
            if now - since > STARTING:
                run = await asyncio.to_thread(run_of_flow_run, self._site, str(flow_run_id))
                state = final_state(report(run)) if run else Crashed(message="Its process is gone.")
                await self._set_state(flow_run_id, state)

    async def _set_state(self, flow_run_id: UUID | str, state: State[Any]) -> None:
        async with asyncio.timeout(CALL_SECONDS):
            await self._client.set_flow_run_state(flow_run_id, state, force=True)

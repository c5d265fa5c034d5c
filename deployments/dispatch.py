"""A flow run for each queued run whose turn it is."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime

from prefect.client.orchestration import PrefectClient

from ..decisions.dispatching import Waiting, next_up, patience
from ..models.errors import Superseded
from ..models.results import Reason, ReasonCode
from ..models.text import excerpt
from ..models.triggers import Trigger
from ..services.history import Run
from ..services.ownership import link_flow_run
from ..services.pausing import current_pause
from ..services.recovery import end_run, unfinished_runs
from ..services.rollouts import awaits_rollout
from ..services.site import Site
from .flow_runs import CALL_SECONDS, Deployments, flow_run_fields

log = logging.getLogger(__name__)


def _waiting(run: Run) -> Waiting:
    workflow = None if run.source_id else run.workflow
    has_process = bool(run.holder or run.flow_run_id) or run.trigger == Trigger.CANDIDATE
    return Waiting(run.id, workflow, has_process, awaits_rollout(run))


class Dispatcher:
    def __init__(self, site: Site, client: PrefectClient, deployments: Deployments) -> None:
        self._site = site
        self._client = client
        self._deployments = deployments
        self._failing_since: dict[int, datetime] = {}

    async def dispatch(self) -> None:
        runs = {run.id: run for run in await asyncio.to_thread(unfinished_runs, self._site)}
        chosen = next_up(map(_waiting, runs.values()))
        if not chosen or await asyncio.to_thread(current_pause, self._site):
            self._failing_since.clear()
            return
        for run_id in chosen:
            with suppress(Superseded):
                await self._create_flow_run(runs[run_id])

    async def _create_flow_run(self, run: Run) -> None:
        # With the time, because ids and attempts start again in a new or a restored database.
        key = f"{run.queued_at.isoformat()} {run.id} {run.attempt}"
        try:
            async with asyncio.timeout(CALL_SECONDS):
                flow_run = await self._client.create_flow_run_from_deployment(
                    self._deployments.run, idempotency_key=key, **flow_run_fields(run)
                )
        except Exception as error:
            now, limit = self._site.now(), patience(run.trigger)
            if now - self._failing_since.setdefault(run.id, now) >= limit:
                message = f"Prefect did not take the run for {limit.seconds} s: {excerpt(repr(error))}"
                await asyncio.to_thread(end_run, self._site, run, Reason(ReasonCode.DISPATCH_FAILED, message))
            return
        self._failing_since.pop(run.id, None)
        await asyncio.to_thread(link_flow_run, self._site, run, str(flow_run.id))
        fields = {"run": run.id, "policy": run.policy, "trigger": run.trigger, "flow_run": str(flow_run.id)}
        log.info("Run %s of %s is dispatched", run.id, run.policy, extra={"fields": fields})

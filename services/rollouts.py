"""Queued runs that wait for their revision. The wait is kept in the run's row, so it needs no process of its own."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict

import sqlalchemy as sa

from ..decisions.rollout import READY_PROBES, Rollout, after_probe, rollout_overdue
from ..models.errors import CallFailed, Superseded
from ..models.policies import Policy
from ..models.results import Deployed
from ..models.tables import runs
from .history import Run
from .ownership import update_run
from .planning import Draft
from .recovery import end_run, unfinished_runs
from .revisions import read_deployed
from .settings import stored_body, stored_workflow
from .site import Site


def _rollout(run: Run) -> Rollout:
    return Rollout(run.ready_probes, run.waited, run.probed_at)


def awaits_rollout(run: Run) -> bool:
    return run.wanted_revision is not None and not _rollout(run).done


def probe_due(site: Site, run: Run) -> bool:
    return awaits_rollout(run) and _rollout(run).probe_due(site.now())


async def probe_rollout(site: Site, run_ids: Collection[int], candidate: Draft | None = None) -> None:
    """One probe, for those of one workflow's runs that still wait."""
    waiting = [run for run in await asyncio.to_thread(unfinished_runs, site, run_ids) if awaits_rollout(run)]
    if not waiting:
        return
    name, probe, seen = waiting[0].workflow, None, ""
    workflow = candidate.workflow if candidate else await asyncio.to_thread(stored_workflow, site, name)
    if workflow and workflow.reports_rollouts:
        try:
            probe = await read_deployed(site, name, workflow.model_copy(update={"retries": 0}))
            seen = f"{probe.revision or 'no revision'}, {'ready' if probe.ready else 'not ready'}"
        except CallFailed as failure:
            probe, seen = Deployed(ready=False), str(failure)
    for run in waiting:
        with suppress(Superseded):
            await asyncio.to_thread(_advance, site, run, probe, seen, candidate)


def _advance(site: Site, run: Run, probe: Deployed | None, seen: str, candidate: Draft | None) -> None:
    """With nothing to probe, there is nothing to wait for."""
    with site.writing() as connection:
        body = candidate.policy.written() if candidate else stored_body(connection, "policies", run.policy)
        if probe is None or body is None:
            update_run(connection, run.id, run.attempt, ready_probes=READY_PROBES)
            return
        has_turn = not connection.scalar(sa.select(runs.c.id).where(runs.c.scoring == run.workflow))
        rollout = after_probe(_rollout(run), run.wanted_revision, probe, site.now(), has_turn)
        update_run(connection, run.id, run.attempt, **asdict(rollout))
    if reason := rollout_overdue(rollout, run.wanted_revision, seen, Policy.model_validate(body).rollout_timeout):
        end_run(site, run, reason)

"""Asking for a run."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ..models.errors import Refused
from ..models.plan import Plan
from ..models.results import UNFINISHED, State, Verdict
from ..models.tables import runs
from .database import lock
from .history import find_run
from .leases import SERVE, live_lease
from .planning import Draft, draft_from_database, for_rescore
from .project import Project
from .recovery import recover_orphans
from .settings import apply_project
from .site import Site


@dataclass(frozen=True)
class Request:
    policy: str
    use_cache: bool = True
    revision: str | None = None
    """Wait until the probe shows this revision ready."""
    rescore_of: int | None = None


@dataclass(frozen=True)
class Ticket:
    run_id: int
    resumed: bool


def queue_run(site: Site, request: Request, project: Project | None = None, flow_run_id: str | None = None) -> Ticket:
    """Queue a run, or hand back the interrupted one.

    `project` is applied first, and a refusal undoes that too. `flow_run_id` is the flow run that asks, if one does.
    """
    recover_orphans(site)
    with site.writing() as connection:
        if project:
            apply_project(site, connection, project)
        lock(connection, f"policy {request.policy}")
        draft = draft_from_database(site, connection, request.policy)
        served = live_lease(site, connection, SERVE) is not None
        if not served:  # Otherwise it is the environment of `serve` that counts.
            draft.require_environment(with_workflow=not request.rescore_of)
        source_id = _source(connection, request.rescore_of, draft, served) if request.rescore_of else None
        if not source_id:
            _admit_manual(request, draft)
        asked: dict[str, Any] = {"use_cache": request.use_cache, "wanted_revision": request.revision}
        asked |= {"flow_run_id": flow_run_id} if flow_run_id else {}
        same = (runs.c.policy == request.policy) & runs.c.source_id.is_not_distinct_from(source_id)
        if earlier := connection.execute(runs.select().where(same, runs.c.state.in_(UNFINISHED))).first():
            waits_for_nobody = earlier.holder is None and (earlier.attempt > 0 or not served)
            if not waits_for_nobody:
                raise Refused(
                    f"Run {earlier.id} of '{request.policy}' is unfinished. "
                    f"Wait for it, or end it with `qualgate runs cancel {earlier.id}`."
                )
            if earlier.use_cache and earlier.scores_done and not request.use_cache:
                raise Refused(
                    f"Run {earlier.id} was interrupted, and has used the cache. "
                    f"Resume it without --no-cache, or end it with `qualgate runs cancel {earlier.id}`."
                )
            asked["use_cache"] &= earlier.use_cache
            connection.execute(runs.update().where(runs.c.id == earlier.id).values(asked))
            return Ticket(earlier.id, resumed=True)
        insert = runs.insert().values(
            **asked,
            policy=request.policy,
            workflow=draft.policy.workflow,
            suite=draft.policy.suite,
            trigger="rescore" if source_id else "manual",
            state=State.QUEUED,
            verdict=Verdict.PENDING,
            source_id=source_id,
            created_at=site.now(),
        )
        return Ticket(connection.execute(insert.returning(runs.c.id)).scalar_one(), resumed=False)


def _admit_manual(request: Request, draft: Draft) -> None:
    if not draft.policy.triggers.manual:
        raise Refused(f"Manual runs of '{request.policy}' are switched off by triggers.manual.")
    if request.revision and not (draft.workflow.revision and draft.workflow.revision.id):
        raise Refused(f"The workflow '{draft.policy.workflow}' has no revision probe with an id to wait on.")


def _source(connection: sa.Connection, run_id: int, draft: Draft, served: bool) -> int:
    """The run that asked for the answers, even when a rescore of it is named."""
    source = find_run(connection, find_run(connection, run_id).source_id or run_id, with_plan=True)
    if source.state in UNFINISHED:
        raise Refused(f"Run {source.id} is not finished.")
    if not source.answers_done:
        raise Refused(f"Run {source.id} has no answers to score.")
    if not served:
        for_rescore(draft.plan(with_workflow=False), Plan.model_validate(source.plan))
    return source.id

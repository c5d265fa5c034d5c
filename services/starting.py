"""Taking a claimed run from Queued to Running: its plan, its turn, and whether what it stored still counts."""

from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from ..clients.references import without_values
from ..decisions.continuity import cannot_resume, results_lost, scoring_overdue
from ..decisions.definitions import masked_text
from ..metrics.base import Metric
from ..models.connections import Judge
from ..models.errors import Halt, QualgateError
from ..models.plan import Plan
from ..models.results import Deployed, Reason, ReasonCode, State
from ..models.tables import definitions
from .batches import split
from .database import insert_new
from .history import Run, find_run
from .judge_cache import drop_expired
from .measuring import count_results
from .ownership import update_run
from .planning import Draft, draft_from_database, for_rescore
from .recovery import recover_orphans
from .scorer import Started
from .site import Site
from .watch import Watch


@dataclass(frozen=True)
class Planned:
    run: Run
    plan: Plan
    metrics: dict[str, Metric]
    source: Run | None
    judges: list[Judge]


def could_not_start(run: Run, cause: str) -> Halt:
    if run.started_at:
        return Halt(f"The run was interrupted and cannot resume. {cause}", ReasonCode.INTERRUPTED)
    return Halt(f"The run could not be started. {cause}", ReasonCode.DISPATCH_FAILED)


def halt_on(reason: Reason | None) -> None:
    if reason:
        raise Halt(reason.message, reason.code)


def deployed_at_start(run: Run) -> Deployed:
    return Deployed(run.revision, run.definition_hash)


def plan_run(site: Site, run_id: int, candidate: Draft | None = None) -> Planned:
    """The plan that today's settings give, or a candidate's own."""
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan=True)
        source = find_run(connection, run.source_id, with_plan=True) if run.source_id else None
        try:
            draft = candidate or draft_from_database(site, connection, run.policy)
            plan = draft.plan(with_workflow=source is None)
            if source:
                plan = for_rescore(plan, Plan.model_validate(source.plan))
        except QualgateError as error:
            raise could_not_start(run, str(error)) from None
    if not plan.policy.connected:
        raise could_not_start(run, "Its policy was disconnected.")
    return Planned(run, plan, draft.metrics, source, list(draft.config.judges.values()))


def take_turn(site: Site, planned: Planned, attempt: int) -> bool:
    """Whether the run now has its workflow to itself. A rescore does not call it, and so never waits."""
    if planned.source:
        return True
    workflow = planned.plan.policy.workflow
    try:
        with site.writing() as connection:
            update_run(connection, planned.run.id, attempt, scoring=workflow)
    except IntegrityError:
        recover_orphans(site)
        return False
    return True


def begin(site: Site, planned: Planned, attempt: int, deployed: Deployed) -> Started:
    run, plan, source = planned.run, planned.plan, planned.source
    with site.reading() as connection:
        if run.started_at:
            _require_continuity(site, connection, planned, deployed)
        if source:
            halt_on(results_lost(source.answers_done, count_results(connection, source.id)[0]))
        batches = split(connection, plan, start_small=run.fail_fast)
        watch = Watch(connection, run, plan) if run.fail_fast else None
    text = deployed.definition is not None and without_values(masked_text(deployed.definition), plan)
    definition = [{"hash": deployed.definition_hash, "text": text}] if text else []
    with site.writing() as connection:
        update_run(
            connection,
            run.id,
            attempt,
            state=State.RUNNING,
            workflow=source.workflow if source else plan.policy.workflow,
            suite=plan.policy.suite,
            plan=plan.written(),
            revision=deployed.revision,
            definition_hash=deployed.definition_hash,
            started_at=run.started_at or site.now(),
            answers_total=0 if source else sum(batch.answers for batch in batches),
            answers_resumed=run.answers_done,
            scores_total=sum(metric.items * metric.repeats for metric in plan.metrics.values()),
        )
        drop_expired(site, connection, planned.judges)
        insert_new(connection, definitions, definition)
        run = find_run(connection, run.id)
    if plan.fixed_concurrency and not source:
        # Every answer first: the judge and the other metrics would be load that the timings include.
        batches = [replace(batch, only_ask=True) for batch in batches] + batches
    same_load = source is None or source.plan["fixed_concurrency"] == plan.fixed_concurrency
    return Started(run, plan, planned.metrics, batches, same_load, watch)


def _require_continuity(site: Site, connection: sa.Connection, planned: Planned, deployed: Deployed) -> None:
    run, plan = planned.run, planned.plan
    same_settings = Plan.model_validate(run.plan).fingerprint() == plan.fingerprint()
    idle = site.now() - run.active_at if run.answers_done else timedelta()
    halt_on(cannot_resume(deployed_at_start(run), deployed, same_settings, idle))
    if scoring_overdue(run.started_at, site.now(), plan.policy.scoring_timeout):
        raise could_not_start(run, "Its scoring_timeout has passed, so its answers are too old.")
    halt_on(results_lost(run.answers_done + run.scores_done, sum(count_results(connection, run.id))))

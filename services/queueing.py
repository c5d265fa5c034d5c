"""Asking for a run."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from ..decisions.admission import standing_skip
from ..decisions.applying import Step
from ..decisions.rollout import Rollout, same_revision
from ..metrics.loading import loading_first
from ..models.errors import Paused, Refused, Unfinished
from ..models.plan import Plan
from ..models.policies import Policy
from ..models.results import UNFINISHED, State, Verdict
from ..models.tables import runs
from ..models.triggers import APART, AUTOMATIC, SkipCode, Trigger
from .access import require
from .database import lock
from .golden_sets import store_golden
from .history import Run, find_run
from .leases import SERVE, live_lease
from .ownership import QUEUE
from .planning import Draft, draft_from_database, draft_from_file, for_rescore
from .project import Project
from .recovery import recover_orphans
from .revisions import last_deploy
from .rollouts import awaits_rollout
from .settings import SETTINGS, Entry, apply_project
from .site import Site
from .site_values import is_paused

if TYPE_CHECKING:
    from ..clients.run_file import ExportedRun


@dataclass(frozen=True)
class Request:
    policy: str
    use_cache: bool = True
    revision: str | None = None
    """Wait until the probe shows this revision ready."""
    rescore_of: int | None = None
    fail_fast: bool = False
    baseline: "ExportedRun | None" = None
    """Instead of the policy's own."""


@dataclass(frozen=True)
class Ticket:
    run_id: int
    resumed: Run | None
    applied: dict[Entry, Step]


@loading_first
def queue_run(site: Site, request: Request, project: Project | None = None, flow_run_id: str | None = None) -> Ticket:
    """Queue a run, or hand back the interrupted one.

    `project` is applied first, and a refusal undoes that too. `flow_run_id` is the flow run that asks, if one does.
    """
    with site.reading() as connection:
        require(site, connection, "write" if request.rescore_of else "read", "policies", request.policy)
    recover_orphans(site)
    with site.writing() as connection:
        applied = apply_project(site, connection, project) if project else {}
        draft = draft_from_database(site, connection, request.policy)
        lock(connection, SETTINGS)  # For the golden sets of a baseline file.
        lock(connection, QUEUE)
        trigger = Trigger.RESCORE if request.rescore_of else Trigger.MANUAL
        _admit(connection, request, trigger, draft)
        served = (lease := live_lease(site, connection, SERVE)) is not None
        if lease is None:  # Otherwise it is the environment of `serve` that counts.
            draft.require_environment(with_workflow=not request.rescore_of)
        elif applied and (lease.info or {}).get("config") != str(site.config.resolve()):
            _keep_what_is_watched(applied)
        source_id = _source(connection, request.rescore_of, draft, served) if request.rescore_of else None
        same = (runs.c.policy == request.policy) & runs.c.source_id.is_not_distinct_from(source_id)
        query = (
            runs.select().where(same, runs.c.trigger.not_in(APART), runs.c.state.in_(UNFINISHED)).order_by(runs.c.id)
        )
        unfinished = connection.execute(query).all()
        if served and request.revision:  # One that waits for a revision which may never come blocks no other.
            unfinished = [run for run in unfinished if not _waits_for_another(run, request.revision)]
        if earlier := next(iter(unfinished), None):
            _take_up(connection, earlier, request, served)
            run_id = earlier.id
        else:
            run_id = _insert_requested(site, connection, request, draft, trigger, source_id=source_id)
        if earlier and request.baseline:
            given = _import(site, connection, request, draft)
            connection.execute(runs.update().where(runs.c.id == run_id).values(given_baseline_id=given))
        offer_flow_run(site, connection, run_id, flow_run_id)
        return Ticket(run_id, earlier, applied)


def _keep_what_is_watched(applied: dict[Entry, Step]) -> None:
    """Another file beside the one that `serve` applied shares its state."""
    for (kind, name), step in applied.items():
        if step is Step.REMOVED and kind in ("policies", "rules"):
            raise Refused(
                f"The file would remove {kind}.{name} from under `serve`. Use --candidate, or `qualgate apply` first."
            )


def queue_candidate(site: Site, request: Request, project: Project) -> tuple[int, Draft]:
    """A run of the file as it is, which stores no setting. The caller has the draft, and must carry it out."""
    draft = draft_from_file(project, request.policy, site.folder)
    draft.require_environment()
    recover_orphans(site)
    with site.writing() as connection:
        lock(connection, SETTINGS)
        lock(connection, QUEUE)
        _admit(connection, request, Trigger.CANDIDATE, draft)
        for golden in project.golden_of(draft.policy.suite).values():
            store_golden(connection, golden, site.now())
        return _insert_requested(site, connection, request, draft, Trigger.CANDIDATE), draft


def _import(site: Site, connection: sa.Connection, request: Request, draft: Draft) -> int | None:
    if request.baseline is None:
        return None
    from .importing import store_exported

    run_id = insert_run(site, connection, request.policy, draft.policy, Trigger.IMPORTED)
    store_exported(site, connection, run_id, request.baseline)
    return run_id


def _insert_requested(
    site: Site, connection: sa.Connection, request: Request, draft: Draft, trigger: Trigger, **values: Any
) -> int:
    values |= {"use_cache": request.use_cache, "wanted_revision": request.revision, "fail_fast": request.fail_fast}
    given = _import(site, connection, request, draft)
    return insert_run(site, connection, request.policy, draft.policy, trigger, **values, given_baseline_id=given)


def insert_run(
    site: Site, connection: sa.Connection, name: str, policy: Policy, trigger: Trigger, **values: Any
) -> int:
    """The caller holds the queue's lock."""
    now = site.now()
    row = {"policy": name, "workflow": policy.workflow, "suite": policy.suite, "trigger": trigger, "use_cache": True}
    row |= {"state": State.QUEUED, "verdict": Verdict.PENDING, "created_at": now, "queued_at": now}
    row |= {"started_by": site.actor.name, "due_at": now if trigger in AUTOMATIC else None}
    return connection.execute(runs.insert().values(row | values).returning(runs.c.id)).scalar_one()


def offer_flow_run(site: Site, connection: sa.Connection, run_id: int, flow_run_id: str | None) -> None:
    """The flow run that asked for a run carries it out, unless it would only hold a process while it waits its turn."""
    if flow_run_id:
        workflow = find_run(connection, run_id).workflow
        ahead = runs.select().where(runs.c.workflow == workflow, runs.c.state.in_(UNFINISHED), runs.c.id != run_id)
        if not (connection.execute(ahead.limit(1)).first() and live_lease(site, connection, SERVE)):
            connection.execute(runs.update().where(runs.c.id == run_id).values(flow_run_id=flow_run_id))


def _waits_for_another(run: Run, revision: str) -> bool:
    return awaits_rollout(run) and not same_revision(run.wanted_revision, revision)


def _admit(connection: sa.Connection, request: Request, trigger: Trigger, draft: Draft) -> None:
    if skip := standing_skip(trigger, draft.policy, draft.suite, is_paused(connection)):
        if skip.code is SkipCode.PAUSED:
            raise Paused(f"{skip.message} `qualgate resume` ends the pause.")
        raise Refused(f"'{request.policy}' cannot be run. {skip.message}")
    if request.revision and not (draft.workflow.revision and draft.workflow.revision.id):
        live = last_deploy(connection, draft.policy.workflow) if trigger is Trigger.MANUAL else None
        if not (live and same_revision(live.revision, request.revision)):
            raise Refused(
                f"Nothing can confirm that '{draft.policy.workflow}' has revision {request.revision}. "
                "Give it a revision probe with an id, or report the deploy first."
            )


def _take_up(connection: sa.Connection, earlier: Run, request: Request, served: bool) -> None:
    """Go on with a run that has no process, if it is what was asked for."""
    cancel = f"end it with `qualgate runs cancel {earlier.id}`"
    automatic = earlier.trigger in AUTOMATIC
    interrupted = earlier.attempt > 0 and not automatic and earlier.wanted_revision == request.revision
    left = earlier.holder is None and (interrupted or not served)
    other = request.revision not in (None, earlier.wanted_revision) or request.fail_fast or request.baseline
    if not left or (automatic and other):
        raise Unfinished(f"Run {earlier.id} of '{request.policy}' is unfinished. Wait for it, or {cancel}.")
    if earlier.use_cache and earlier.scores_done and not request.use_cache:
        raise Refused(
            f"Run {earlier.id} was interrupted, and used the cache. Resume it without --no-cache, or {cancel}."
        )
    values: dict[str, Any] = {"use_cache": earlier.use_cache and request.use_cache}
    if not automatic:
        values |= {"wanted_revision": request.revision, "fail_fast": request.fail_fast, "given_baseline_id": None}
        values |= asdict(Rollout())
    connection.execute(runs.update().where(runs.c.id == earlier.id).values(values))


def _source(connection: sa.Connection, run_id: int, draft: Draft, served: bool) -> int:
    """The run that asked for the answers, even when a rescore of it is named."""
    source = find_run(connection, find_run(connection, run_id).source_id or run_id, with_plan=True)
    if source.state in UNFINISHED:
        raise Refused(f"Run {source.id} is not finished.")
    if source.trigger in APART:
        raise Refused(
            f"Run {source.id} is {source.trigger}, and not one of the policy's own, so it cannot be rescored."
        )
    if not source.answers_done:
        raise Refused(f"Run {source.id} has no answers to score.")
    if not served:
        for_rescore(draft.plan(with_workflow=False), Plan.model_validate(source.plan))
    return source.id

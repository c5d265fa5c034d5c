"""A pipeline or a rollout asks for one revision's verdict: it gets the run that there is, or a new one."""

import asyncio
from typing import Any

import sqlalchemy as sa

from ..decisions.continuity import changed_while_scoring
from ..decisions.exit_codes import Exit, exit_code
from ..decisions.joining import Latest, answers_for
from ..decisions.rollout import same_revision
from ..decisions.wording import headline
from ..models.errors import CallFailed, Paused, Unfinished
from ..models.policies import Policy
from ..models.results import Deployed, Verdict
from ..models.tables import runs, settings
from .editing import find_entry
from .history import Run, of_policy, read_run, report
from .queueing import Request, queue_run
from .revisions import read_deployed
from .settings import stored_workflow
from .site import Site

RECENT_RUNS = 20


def _run_for(site: Site, request: Request, polling: bool) -> int | None:
    name, revision = request.policy, request.revision or ""
    with site.reading() as connection:
        policy = Policy.model_validate(find_entry(site, connection, "policies", name)["settings"])
        recent = runs.select().where(of_policy(name), runs.c.given_baseline_id.is_(None)).order_by(runs.c.id.desc())
        rows = connection.execute(recent.limit(RECENT_RUNS)).all()
        own = (("policies", name), ("suites", policy.suite), ("workflows", policy.workflow))
        used = sa.tuple_(settings.c.kind, settings.c.name).in_(own) | settings.c.kind.in_(("judges", "evaluators"))
        edited_at = connection.execute(sa.select(sa.func.max(settings.c.updated_at)).where(used)).scalar_one()
    run = next((row for row in rows if same_revision(row.revision or row.wanted_revision, revision)), None)
    if run is None:
        return None
    latest = Latest(run.trigger, run.revision or run.wanted_revision, run.verdict, run.started_at, run.finished_at)
    if not answers_for(latest, revision, site.now(), policy.triggers.deploy_window, edited_at, polling):
        return None
    if run.finished_at and run.use_cache and not request.use_cache:
        return None
    if run.verdict in (Verdict.PENDING, Verdict.INVALID):
        return run.id
    still = _still_deployed(site, run)
    return run.id if still or (still is None and run.verdict == Verdict.DEGRADED) else None


def _still_deployed(site: Site, run: Run) -> bool | None:
    """A verdict speaks only for what it measured, and a prompt can change under one revision's name."""
    workflow = stored_workflow(site, run.workflow)
    try:
        now = workflow and asyncio.run(read_deployed(site, run.workflow, workflow.model_copy(update={"retries": 0})))
    except CallFailed:
        return None
    return now is not None and changed_while_scoring(Deployed(run.revision, run.definition_hash), now) is None


def start_or_join(site: Site, request: Request, polling: bool = False) -> int:
    assert request.revision
    if found := _run_for(site, request, polling):
        return found
    try:
        return queue_run(site, request).run_id
    except Unfinished:
        if found := _run_for(site, request, polling):  # Someone else was quicker.
            return found
        raise


def gate_status(site: Site, policy: str, revision: str, allow_no_baseline: bool) -> dict[str, Any]:
    """For something that asks again and again. `pass` is what `run` would exit 0 on, and nothing else."""
    try:
        result = report(read_run(site, start_or_join(site, Request(policy, revision=revision), polling=True)))
    except (Unfinished, Paused) as wait:
        return {"result": "pending", "verdict": Verdict.PENDING, "run": None, "message": str(wait)}
    verdict = Verdict(result["verdict"])
    code = exit_code(verdict, (check["wants_baseline"] for check in result["checks"]), allow_no_baseline)
    outcome = "pending" if verdict is Verdict.PENDING else "pass" if code is Exit.PASS else "fail"
    undecided = ", but it has no criteria, or a check has no baseline yet" if code is Exit.UNDECIDED else ""
    return {"result": outcome, "verdict": verdict, "run": result["id"], "message": headline(result) + undecided}

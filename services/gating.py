"""A pipeline or a rollout asks for one revision's verdict: it gets the run that there is, or a new one."""

from typing import Any

import sqlalchemy as sa

from ..decisions.exit_codes import Exit, exit_code
from ..decisions.joining import Latest, answers_for
from ..decisions.wording import headline
from ..models.errors import Paused, Unfinished
from ..models.policies import Policy
from ..models.results import Verdict
from ..models.tables import runs, settings
from .editing import find_entry
from .history import of_policy, read_run, report
from .queueing import Request, queue_run
from .site import Site


def _run_for(site: Site, name: str, revision: str, polling: bool) -> int | None:
    with site.reading() as connection:
        policy = Policy.model_validate(find_entry(site, connection, "policies", name)["settings"])
        run = connection.execute(runs.select().where(of_policy(name)).order_by(runs.c.id.desc()).limit(1)).first()
        own = (("policies", name), ("suites", policy.suite), ("workflows", policy.workflow))
        used = sa.tuple_(settings.c.kind, settings.c.name).in_(own) | settings.c.kind.in_(("judges", "evaluators"))
        edited_at = connection.execute(sa.select(sa.func.max(settings.c.updated_at)).where(used)).scalar_one()
    if run is None or run.given_baseline_id:
        return None
    latest = Latest(run.trigger, run.revision or run.wanted_revision, run.verdict, run.started_at, run.finished_at)
    return (
        run.id if answers_for(latest, revision, site.now(), policy.triggers.deploy_window, edited_at, polling) else None
    )


def start_or_join(site: Site, request: Request, polling: bool = False) -> int:
    assert request.revision
    if found := _run_for(site, request.policy, request.revision, polling):
        return found
    try:
        return queue_run(site, request).run_id
    except Unfinished:
        if found := _run_for(site, request.policy, request.revision, polling):  # Someone else was quicker.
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
    undecided = ", with a check undecided" if code is Exit.UNDECIDED else ""
    return {"result": outcome, "verdict": verdict, "run": result["id"], "message": headline(result) + undecided}

"""Reading runs."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..decisions.areas import areas_of
from ..models.access import GroupRole
from ..models.errors import NotFound
from ..models.tables import runs
from ..models.triggers import OF_THE_POLICY
from .access import owner_of, require, visible
from .listing import Listing, Page, Paging, Row, equal_to, fields_of, no_rows
from .site import Site
from .site_values import public_url

Run = Row
Report = dict[str, Any]

_WITHOUT_PLAN = sa.select(*(column for column in runs.c if column.name != "plan"))


def of_policy(name: str) -> sa.ColumnElement[bool]:
    """Its own runs: no rescore, candidate or import."""
    return (runs.c.policy == name) & runs.c.trigger.in_(OF_THE_POLICY)


def find_run(connection: sa.Connection, run_id: int, with_plan: bool = False) -> Run:
    query = (runs.select() if with_plan else _WITHOUT_PLAN).where(runs.c.id == run_id)
    if not 0 < run_id < 2**31 or (run := connection.execute(query).first()) is None:
        raise NotFound(f"There is no run {run_id}. `qualgate runs list` shows them.")
    return run


def read_run(site: Site, run_id: int, with_plan: bool = False, role: GroupRole = "read") -> Run:
    if site.is_new:
        raise NotFound(f"There is no run {run_id}: nothing is stored in {site.home}.")
    with site.reading() as connection:
        run = find_run(connection, run_id, with_plan)
        require(site, connection, role, "suites", run.suite, f"run {run_id}")
        return run


def console_link(site: Site, run_id: int) -> str | None:
    with site.reading() as connection:
        return (address := public_url(connection)) and f"{address}/runs/{run_id}"


def may_change(site: Site, run: Run) -> bool:
    with site.reading() as connection:
        return may(site.actor, "write", owner_of(connection, "suites", run.suite))


def run_of_flow_run(site: Site, flow_run_id: str) -> Run | None:
    """The run that ended in that flow run."""
    query = _WITHOUT_PLAN.where(runs.c.flow_run_id == flow_run_id, runs.c.finished_at.is_not(None))
    with site.reading() as connection:
        return connection.execute(query).first()


def report(run: Run) -> Report:
    """The run as `--json` prints it."""
    outcome = run.outcome or {}
    reasons = outcome.get("reasons", [])
    return {
        "id": run.id,
        "policy": run.policy,
        "state": run.state,
        "verdict": run.verdict,
        "reasons": list(dict.fromkeys(reason["code"] for reason in reasons)),
        "trigger": run.trigger,
        "revision": run.revision or run.wanted_revision,
        "baseline": run.baseline_id,
        "checks": outcome.get("checks", []),
        "metrics": outcome.get("metrics", {}),
        "areas": areas_of(outcome.get("checks", [])),
        "stopped_early": run.stopped_early,
        "fully_scored": run.fully_scored,
        "reason_details": reasons,
        "notes": outcome.get("notes", []),
        "rechecks": run.rechecks or {},
        "alert": outcome.get("alert"),
        "workflow": run.workflow,
        "suite": run.suite,
        "rescore_of": run.source_id,
        "flow_run_id": run.flow_run_id,
        "progress": {"scores": run.scores_done, "of": run.scores_total},
        **fields_of(run, "started_by", "created_at", "started_at", "finished_at"),
    }


def list_runs(site: Site, paging: Paging, policy: str | None = None, **filters: str | None) -> Page:
    if site.is_new:
        return no_rows()
    searched = ("policy", "workflow", "suite", "revision", "trigger", "verdict")
    revision = sa.func.coalesce(runs.c.revision, runs.c.wanted_revision).label("revision")
    query = sa.select(*(column for column in runs.c if column.name not in ("plan", "revision")), revision)
    listing = Listing(query, [runs.c.id.desc()], searched, ("id", "created_at", "state", *searched), report)
    with site.reading() as connection:
        if policy is not None:
            require(site, connection, "read", "policies", policy)
        which = equal_to(runs, policy=policy, **filters)
        return listing.page(connection, paging, which, visible(site, "suites", runs.c.suite))

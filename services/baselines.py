"""Finding a policy's baseline, and accepting one."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..decisions.baseline import Acceptance, Candidate, choose_baseline
from ..models.errors import NoBaseline, Refused
from ..models.plan import Plan
from ..models.policies import BaselineRule, Policy
from ..models.results import UNFINISHED, Verdict
from ..models.tables import acceptances, runs
from ..models.triggers import APART
from .audit import audit
from .editing import read_entry
from .history import Run, find_run, of_policy, read_run
from .site import Site


class _Candidates:
    def __init__(self, connection: sa.Connection, policy: str) -> None:
        self._connection = connection
        query = sa.select(runs.c.source_id, runs.c.id, runs.c.verdict, runs.c.fully_checked, runs.c.finished_at).where(
            runs.c.source_id.is_not(None), runs.c.policy == policy, runs.c.fully_scored
        )
        self._newest_rescores = {row.source_id: row for row in connection.execute(query.order_by(runs.c.id))}

    def of(self, run_id: int, verdict: str) -> Candidate:
        if (rescore := self._newest_rescores.get(run_id)) is None:
            return Candidate(run_id, Verdict(verdict))
        return Candidate(
            run_id, Verdict(verdict), rescore.id, Verdict(rescore.verdict) if rescore.fully_checked else None
        )

    def behind(self, run_id: int) -> Candidate:
        """The candidate that a run is, or is a rescore of."""
        run = find_run(self._connection, run_id)
        return self.behind(run.source_id) if run.source_id else self.of(run.id, run.verdict)

    def accepted(self, run_id: int, at: datetime) -> Candidate:
        """The very run that was named, until it is rescored again."""
        found = self.behind(run_id)
        newest = self._newest_rescores.get(found.id)
        return replace(found, rescore=run_id) if newest and newest.finished_at < at else found


def _last_acceptance(policy: str) -> sa.Select[*tuple[Any, ...]]:
    return acceptances.select().where(acceptances.c.policy == policy).order_by(acceptances.c.id.desc()).limit(1)


def baseline_of(connection: sa.Connection, run: Run, plan: Plan) -> Run | None:
    """With its plan."""
    if run.source_id:
        earlier = find_run(connection, run.source_id).baseline_id
        chosen = earlier and _Candidates(connection, run.policy).behind(earlier).stand_in
    else:
        chosen = run.given_baseline_id or _chosen(connection, run.policy, plan.policy.baseline)
    return find_run(connection, chosen, with_plan=True) if chosen else None


def current_baseline(site: Site, policy: str) -> Run:
    """The run that the policy's next one would be compared with."""
    rule = Policy.model_validate(read_entry(site, "policies", policy)["settings"]).baseline
    with site.reading() as connection:
        if (chosen := _chosen(connection, policy, rule)) is None:
            raise NoBaseline(f"The policy '{policy}' has no baseline yet.")
    return read_run(site, chosen)


def _chosen(connection: sa.Connection, policy: str, rule: BaselineRule) -> int | None:
    candidates = _Candidates(connection, policy)
    row = connection.execute(_last_acceptance(policy)).first()
    accepted = Acceptance(candidates.accepted(row.run_id, row.created_at), row.newest_run_id) if row else None
    query = sa.select(runs.c.id, runs.c.verdict).where(
        of_policy(policy), ~runs.c.stopped_early, runs.c.given_baseline_id.is_(None)
    )
    with connection.execute(query.order_by(runs.c.id.desc())) as rows:
        return choose_baseline(rule, (candidates.of(*each) for each in rows), accepted)


def accept_baseline(site: Site, run_id: int) -> Run:
    run = read_run(site, run_id, role="write")
    if run.state in UNFINISHED:
        raise Refused(f"Run {run_id} is not finished.")
    if run.trigger in APART:
        raise Refused(f"Run {run_id} is {run.trigger}, and not one of the policy's own, so it cannot be its baseline.")
    if not run.fully_scored:
        cause = "It stopped early." if run.stopped_early else run.outcome["reasons"][0]["message"]
        raise Refused(f"Run {run_id} is not fully scored, so it cannot be a baseline. {cause}")
    finished = of_policy(run.policy) & runs.c.state.not_in(UNFINISHED)
    with site.writing() as connection:
        newest = connection.scalar(sa.select(sa.func.max(runs.c.id)).where(finished))
        values = {"policy": run.policy, "run_id": run_id, "newest_run_id": newest, "created_at": site.now()}
        before = connection.execute(_last_acceptance(run.policy)).first()
        connection.execute(acceptances.insert().values(values))
        audit(
            site,
            connection,
            "baseline_accepted",
            f"policies.{run.policy}",
            before and {"run": before.run_id},
            {"run": run_id},
        )
    return run

"""How every workflow stands, worst first, and a policy's means over time."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..decisions.ticks import coming_ticks
from ..models.policies import Triggers, cron_expression
from ..models.results import UNFINISHED, Verdict
from ..models.tables import alerts, means, runs
from ..models.triggers import OF_THE_POLICY
from .access import require, visible
from .alerts import visible_alerts
from .history import report
from .listing import Page, Paging, fields_of, stamp
from .settings import stored_config
from .site import Site
from .standing import with_standing

RECENT = 20
TREND_RUNS = 60
_WORST_FIRST = (Verdict.DEGRADED, Verdict.INVALID, None, Verdict.NO_CRITERIA, Verdict.PASS)


def overview(site: Site, paging: Paging) -> Page:
    """`verdicts` counts the connected policies of all pages by their latest one, with `none` for those without."""
    config = stored_config(site)
    workflows: dict[str, dict[str, Any]] = {
        name: {"name": name, "has_url": bool(workflow.url), "policies": [], "hidden_policies": 0, "open_alerts": []}
        for name, workflow in config.workflows.items()
        if may(site.actor, "read", workflow.group)
    }
    entries = []
    for name, policy in config.policies.items():
        if policy.workflow in workflows and may(site.actor, "read", config.owner("policies", name)):
            entries.append({"name": name, **policy.model_dump(include={"workflow", "suite", "connected"})})
        elif policy.workflow in workflows:
            workflows[policy.workflow]["hidden_policies"] += 1
    verdicts: dict[str, int] = {}
    for policy in with_standing(site, entries):
        workflows[policy["workflow"]]["policies"].append(policy)
        if policy["connected"]:
            verdicts[_verdict(policy) or "none"] = verdicts.get(_verdict(policy) or "none", 0) + 1
    query = sa.select(alerts.c.id, alerts.c.workflow, alerts.c.message, alerts.c.run_id.label("run"))
    with site.reading() as connection:
        for alert in connection.execute(query.where(alerts.c.open_for.is_not(None), visible_alerts(site))):
            if alert.workflow in workflows:
                workflows[alert.workflow]["open_alerts"].append(fields_of(alert))
        found = sorted(
            (each for name, each in workflows.items() if paging.search.casefold() in name.casefold()), key=_urgency
        )
        items = paging.of(found)["items"]
        _add_runs(site, connection, {policy["name"]: policy for each in items for policy in each["policies"]})
    counts = {"verdicts": verdicts, "open_alerts": sum(len(each["open_alerts"]) for each in workflows.values())}
    return {"items": items, "total": len(found), "hidden": len(config.workflows) - len(workflows), **counts}


def _verdict(policy: dict[str, Any]) -> Any:
    return policy["last_run"] and policy["last_run"]["verdict"]


def _urgency(workflow: dict[str, Any]) -> tuple[Any, ...]:
    ranks = (_WORST_FIRST.index(_verdict(policy)) for policy in workflow["policies"] if policy["connected"])
    return min(ranks, default=len(_WORST_FIRST)) > 1, not workflow["open_alerts"], workflow["name"].casefold()


def _add_runs(site: Site, connection: sa.Connection, policies: dict[str, dict[str, Any]]) -> None:
    """Each policy's latest runs, oldest first; and the whole report of its last."""
    rank = sa.func.row_number().over(partition_by=runs.c.policy, order_by=runs.c.id.desc()).label("rank")
    own = runs.c.policy.in_(policies), runs.c.trigger.in_(OF_THE_POLICY), visible(site, "suites", runs.c.suite)
    ranked = sa.select(runs.c.id, runs.c.policy, runs.c.verdict, runs.c.state, rank).where(*own).subquery()
    for policy in policies.values():
        policy.update(recent=[], unfinished=None)
    for row in connection.execute(sa.select(ranked).where(ranked.c.rank <= RECENT).order_by(ranked.c.id)):
        policies[row.policy]["recent"].append(fields_of(row, "id", "verdict"))
        if row.state in UNFINISHED:
            policies[row.policy]["unfinished"] = fields_of(row, "id", "state")
    last = [policy["last_run"]["id"] for policy in policies.values() if policy["last_run"]]
    for row in connection.execute(
        sa.select(*(each for each in runs.c if each.name != "plan")).where(runs.c.id.in_(last))
    ):
        policies[row.policy]["last_run"] = report(row)


def policy_trend(site: Site, policy: str) -> dict[str, list[dict[str, Any]]]:
    """By metric: the means of its latest fully scored runs, oldest first."""
    own = (runs.c.policy == policy) & runs.c.trigger.in_(OF_THE_POLICY) & visible(site, "suites", runs.c.suite)
    latest = sa.select(runs.c.id).where(own, runs.c.fully_scored).order_by(runs.c.id.desc()).limit(TREND_RUNS)
    query = sa.select(means.c.metric, means.c.run_id.label("run"), means.c.mean, means.c.version, runs.c.revision)
    lines: dict[str, list[dict[str, Any]]] = {}
    with site.reading() as connection:
        require(site, connection, "read", "policies", policy)
        ids = connection.scalars(latest).all()
        for row in connection.execute(query.join_from(means, runs).where(runs.c.id.in_(ids)).order_by(runs.c.id)):
            lines.setdefault(row.metric, []).append(fields_of(row, "run", "mean", "version", "revision"))
    return lines


def preview_schedule(site: Site, triggers: Triggers) -> dict[str, Any]:
    expression = triggers.cron and cron_expression(triggers.cron)
    ticks = coming_ticks(expression, triggers.timezone, site.now()) if expression else []
    return {"expression": expression, "timezone": triggers.timezone, "next": list(map(stamp, ticks))}

"""A workflow's rules, and which of them have fallen silent."""

from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any

import sqlalchemy as sa

from ..decisions.rollout import same_revision
from ..models.errors import BadSetting
from ..models.monitoring import Rule
from ..models.tables import deploy_events, runs
from ..models.trace_tables import rule_states, traces
from ..models.triggers import OF_THE_POLICY
from .access import owner_of
from .editing import ABSENT, read_entry, save_entry
from .listing import stamp
from .settings import stored_config
from .site import Site

STRAGGLERS = timedelta(minutes=15)  # How long after a deploy the old revision may still answer.
# So many sampled traces since a deploy, with none matched, is no longer chance.
SILENT_TRACES = 10


def rules_of(site: Site, workflow: str) -> dict[str, Rule]:
    """With those of `auto_eval`."""
    read_entry(site, "workflows", workflow)
    return {key: rule for key, rule in stored_config(site).all_rules().items() if rule.workflow == workflow}


def _deployed_at(connection: sa.Connection, workflow: str) -> datetime | None:
    """By the last deploy event, or by the first run of a revision that only the probe has seen."""
    events = deploy_events.select().where(deploy_events.c.workflow == workflow, deploy_events.c.live)
    event = connection.execute(events.order_by(deploy_events.c.id.desc()).limit(1)).first()
    probed = sa.select(runs.c.revision, runs.c.started_at).where(
        runs.c.workflow == workflow, runs.c.trigger.in_(OF_THE_POLICY), runs.c.revision.is_not(None)
    )
    latest, announced = probed.order_by(runs.c.id.desc()).limit(1), event.created_at if event else None
    if not (last := connection.execute(latest).first()) or (event and same_revision(event.revision, last.revision)):
        return announced
    before = connection.execute(latest.where(runs.c.revision != last.revision)).first()
    first = probed.with_only_columns(sa.func.min(runs.c.started_at))
    seen = connection.scalar(first.where(runs.c.started_at > before.started_at)) if before else None
    return max(filter(None, (announced, seen)), default=None)


def list_rules(site: Site, workflow: str) -> dict[str, Any]:
    """One is `silent` when it matched before the last deploy, and nothing since."""
    rules = rules_of(site, workflow)
    since = sa.select(sa.func.count()).where(traces.c.workflow == workflow, traces.c.is_evaluation.is_(False))
    with site.reading() as connection:
        states = connection.execute(rule_states.select().where(rule_states.c.rule.in_(rules)))
        used, deployed = {row.rule: row.last_used_at for row in states}, _deployed_at(connection, workflow)

        def is_silent(rule: Rule, last: datetime | None) -> bool:
            if not (rule.active and last and deployed and last <= deployed + STRAGGLERS):
                return False
            start = deployed if last <= deployed else deployed + STRAGGLERS
            arrived = connection.scalar(since.where(traces.c.received_at > start)) or 0
            return arrived * rule.sampling / 100 >= SILENT_TRACES

        items = [
            {"key": key, "name": rule.name or key, "settings": rule.written()}
            | {"last_used_at": stamp(used.get(key)), "silent": is_silent(rule, used.get(key))}
            for key, rule in rules.items()
        ]
    return {"items": items, "total": len(items), "hidden": 0}


def create_rule(site: Site, rule: Rule) -> dict[str, Any]:
    """Its name need be new only in its workflow. Keys are the whole site's, so one that was ever used gets a suffix."""
    if not rule.name:
        raise BadSetting("is required", "name")
    if any((other.name or key) == rule.name for key, other in rules_of(site, rule.workflow).items()):
        raise BadSetting("is taken by another rule of the workflow", "name")
    with site.reading() as connection:
        keys = chain([rule.name], (f"{rule.name[:56]}_{number}" for number in count(2)))
        key = next(key for key in keys if not owner_of(connection, "rules", key))
    return save_entry(site, "rules", key, rule, ABSENT)

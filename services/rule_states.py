"""What follows from a change to a rule or an evaluator."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..clients.templates import variables
from ..metrics.evaluators import MEANINGS, find_evaluator, template_names
from ..models.errors import Conflict
from ..models.monitoring import Rule
from ..models.tables import settings
from ..models.trace_tables import evaluator_versions, rule_states, trace_scores
from .database import upsert
from .site import Site


def active_since(connection: sa.Connection) -> dict[str, datetime]:
    rows = connection.execute(rule_states.select().where(rule_states.c.active_since.is_not(None)))
    return {row.rule: row.active_since for row in rows}


def keep_rules_in_step(connection: sa.Connection, rules: Mapping[str, Rule], now: datetime) -> None:
    was, active = active_since(connection).keys(), {key for key, rule in rules.items() if rule.active}
    upsert(
        connection, rule_states, [{"rule": key, "active_since": now if key in active else None} for key in was ^ active]
    )


def _variables(evaluator: Any) -> set[str]:
    return {MEANINGS.get(name, name) for name in variables(evaluator["prompt"])} - {"boundary"}


def record_evaluator_change(site: Site, connection: sa.Connection, name: str, before: Any, after: Any) -> None:
    """Each edit is a version. Removing one that a rule uses is refused with the other broken links."""
    if after is None:
        return
    before = before or (find_evaluator(name, {}).written() if name in template_names() else None)
    if before and _variables(before) != _variables(after):
        rules = connection.execute(settings.select().where(settings.c.kind == "rules", settings.c.body.is_not(None)))
        users = [row.name for row in rules if row.body.get("evaluator") == name]
        if connection.scalar(sa.select(trace_scores.c.id).where(trace_scores.c.rule.in_(users)).limit(1)):
            raise Conflict(f"The evaluator '{name}' has scores, so its variables cannot change. Make a new one.")
    last = connection.scalar(
        sa.select(sa.func.max(evaluator_versions.c.number)).where(evaluator_versions.c.name == name)
    )
    row = {
        "name": name,
        "number": (last or 0) + 1,
        "body": after,
        "created_by": site.actor.name,
        "created_at": site.now(),
    }
    connection.execute(evaluator_versions.insert(), row)

"""What follows from a change to a rule or an evaluator."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..clients.templates import variables
from ..decisions.applying import Step
from ..metrics.evaluators import MEANINGS, find_evaluator, template_names
from ..models.errors import Conflict
from ..models.monitoring import Rule
from ..models.tables import audit_log
from ..models.trace_tables import evaluator_versions, rule_states, trace_scores
from .database import upsert
from .site import Site

_SCORED_AT = trace_scores.c.completed_at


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


def _has_scores(connection: sa.Connection, evaluator: str) -> bool:
    """Of any rule, while it used this evaluator: a rule may since have been deleted, or given another."""
    edits = audit_log.select().where(audit_log.c.subject.startswith("rules."), audit_log.c.action.in_(list(Step)))
    since: dict[str, datetime] = {}
    uses = []
    for edit in connection.execute(edits.order_by(audit_log.c.id)):
        rule = edit.subject.removeprefix("rules.")
        if (edit.after or {}).get("evaluator") == evaluator:
            since.setdefault(rule, edit.created_at)
        elif rule in since:
            uses.append((rule, _SCORED_AT.between(since.pop(rule), edit.created_at)))
    uses += [(rule, at <= _SCORED_AT) for rule, at in since.items()]
    return any(connection.scalar(sa.select(sa.exists().where(trace_scores.c.rule == rule, at))) for rule, at in uses)


def record_evaluator_change(site: Site, connection: sa.Connection, name: str, before: Any, after: Any) -> None:
    """Each edit is a version. Removing one that a rule uses is refused with the other broken links."""
    if after is None:
        return
    before = before or (find_evaluator(name, {}).written() if name in template_names() else None)
    if before and _variables(before) != _variables(after) and _has_scores(connection, name):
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

"""Stored traces: the request log, one trace with why it was or was not scored, and removing them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from ..decisions.selecting import is_sampled, select
from ..decisions.trace_text import answer_in, question_in
from ..models.errors import BadInput, NotFound
from ..models.monitoring import Rule
from ..models.trace_tables import erased_traces, spans, trace_scores, traces
from ..models.traces import Trace
from .access import owner_of, require, require_admin
from .audit import audit, audit_export
from .database import insert_new, lock
from .listing import Listing, Page, Paging, Row, fields_of
from .matching import AT_ONCE, MATCHING, load_traces
from .rule_states import active_since
from .score_queue import budgets_left
from .score_statistics import scores_of_trace, streamed
from .settings import stored_config, stored_settings
from .site import Site
from .site_values import pseudonyms

_T = traces.c
_COLUMNS = (
    "trace_id",
    "received_at",
    "name",
    "question",
    "host",
    "client",
    "user_id",
    "session_id",
    "seconds",
    "level",
    "score",
)


def _require(site: Site, connection: sa.Connection, workflow: str) -> None:
    """Traces of a workflow that nobody has defined are for administrators."""
    require(site, connection, "read", "workflows", workflow)
    if not site.actor.admin and not owner_of(connection, "workflows", workflow):
        raise NotFound(f"There is no workflow '{workflow}'.")


def _log(
    workflow: str, rule: str | None, since: datetime | None, until: datetime | None
) -> sa.Select[*tuple[Any, ...]]:
    of_trace = (
        (trace_scores.c.workflow == _T.workflow)
        & (trace_scores.c.trace_id == _T.trace_id)
        & (trace_scores.c.rule == rule)
    )
    score = sa.select(sa.func.avg(trace_scores.c.value)).where(of_trace).scalar_subquery() if rule else sa.null()
    query = sa.select(*(_T[name] for name in _COLUMNS[:-1]), score.label("score"))
    within = [*([_T.received_at >= since] if since else []), *([_T.received_at < until] if until else [])]
    return query.where(_T.workflow == workflow, _T.is_evaluation.is_not(True), *within)


def list_traces(
    site: Site,
    workflow: str,
    paging: Paging,
    rule: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Page:
    with site.reading() as connection:
        _require(site, connection, workflow)
        active = [
            key
            for key, own in stored_settings(connection).config.all_rules().items()
            if own.workflow == workflow and own.active
        ]
        rule = rule or next(iter(active), None)
        listing = Listing(
            _log(workflow, rule, since, until),
            [_T.received_at.desc(), _T.trace_id],
            (_COLUMNS[0], *_COLUMNS[2:8]),
            _COLUMNS,
        )
        page = listing.page(connection, paging)
        own = trace_scores.c
        which = own.workflow == workflow, own.trace_id.in_(each["trace_id"] for each in page["items"]), own.rule == rule
        ways = {
            row.trace_id: row.direction
            for row in connection.execute(sa.select(own.trace_id, own.direction).where(*which))
        }
    items = [each | {"direction": ways.get(each["trace_id"])} for each in page["items"]]
    return page | {"items": items, "rule": rule, "active_rules": active}


def export_traces(
    site: Site, workflow: str, rule: str | None, since: datetime | None, until: datetime | None
) -> Iterator[str]:
    with site.reading() as connection:
        _require(site, connection, workflow)
    audit_export(site, f"requests of {workflow}")
    return streamed(site, _log(workflow, rule, since, until).order_by(_T.received_at), fields_of, _COLUMNS)


def unknown_workflows(site: Site) -> list[dict[str, Any]]:
    require_admin(site)
    query = sa.select(_T.workflow, sa.func.count().label("traces"), sa.func.max(_T.received_at).label("last_at"))
    with site.reading() as connection:
        rows = connection.execute(
            query.where(_T.workflow.not_in(stored_settings(connection).config.workflows)).group_by(_T.workflow)
        )
        return [fields_of(row) for row in rows]


def read_trace(site: Site, workflow: str, trace_id: str) -> dict[str, Any]:
    """With its steps, its scores, and for each rule what became of it."""
    trace_id = trace_id.lower()
    with site.reading() as connection:
        _require(site, connection, workflow)
        if (
            row := connection.execute(traces.select().where(_T.workflow == workflow, _T.trace_id == trace_id)).first()
        ) is None:
            raise NotFound(f"The workflow '{workflow}' has no trace {trace_id}.")
        trace, scores = (
            load_traces(connection, workflow, [trace_id])[trace_id],
            scores_of_trace(connection, workflow, trace_id),
        )
        rules, since = stored_settings(connection).config.all_rules(), active_since(connection)
        over_budget = not budgets_left(site, connection, stored_settings(connection).config).get(workflow, (0, 1))[1]
    why = {
        key: _why(rule, trace, row, since.get(key), [each for each in scores if each["rule"] == key])
        for key, rule in rules.items()
        if rule.workflow == workflow
    }
    if over_budget:
        why = {key: text.replace("Pending.", "Pending: today's judge budget is spent.") for key, text in why.items()}
    said = {"question": question_in(trace.whole.input), "answer": answer_in(trace.whole.output)}
    return asdict(trace) | fields_of(row, "workflow", "received_at") | said | {"scores": scores, "rules": why}


def _why(rule: Rule, trace: Trace, row: Row, since: datetime | None, scores: list[dict[str, Any]]) -> str:
    if scores:
        return " ".join(
            dict.fromkeys(
                f"{each['status'].capitalize()}{': ' + each['error'] if each['error'] else '.'}" for each in scores
            )
        )
    if since is None:
        return "The rule is inactive."
    if row.received_at < since:
        return "The trace arrived before the rule was active. A backfill scores it."
    if row.ready_at:
        return "The trace is not ready yet" + ("." if row.has_root else ": its root span has not arrived.")
    if cause := select(rule, trace)[1]:
        return cause
    if not is_sampled(trace.id, rule.sampling):
        return f"The trace is outside the sample of {rule.sampling:g}%."
    return "The rule was different when the trace arrived, or its score was deleted. A backfill scores it."


def _remove(connection: sa.Connection, workflow: str, ids: Sequence[str]) -> None:
    lock(connection, MATCHING)
    for table in (traces, spans, trace_scores):
        connection.execute(table.delete().where(table.c.workflow == workflow, table.c.trace_id.in_(ids)))


def erase_traces(site: Site, user: str | None, session: str | None) -> int:
    """In every workflow, with their scores, inputs and reasoning. The audit log does not repeat whose they were."""
    require_admin(site)
    if bool(user) == bool(session):
        raise BadInput("Name either a user or a session.")
    field, value, found = "user_id" if user else "session_id", (user or session or "")[:200], {}
    values = value, pseudonyms(site)(value)
    with site.reading() as connection:
        # One that is not ready yet has not had its user noted.
        for row in connection.execute(
            sa.select(_T.workflow, _T.trace_id).where(_T[field].in_(values) | _T.ready_at.is_not(None))
        ):
            found.setdefault(row.workflow, []).append(row.trace_id)
    count = 0
    for workflow, ids in found.items():
        for start in range(0, len(ids), AT_ONCE):
            with site.writing() as connection:
                loaded = load_traces(connection, workflow, ids[start : start + AT_ONCE])
                _remove(
                    connection,
                    workflow,
                    own := [key for key, trace in loaded.items() if getattr(trace, field) in values],
                )
                insert_new(connection, erased_traces, [{"workflow": workflow, "trace_id": key} for key in own])
            count += len(own)
    with site.writing() as connection:
        audit(site, connection, "erased", f"traces of one {field.removesuffix('_id')}", {"traces": count})
    with site.reading() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return count


def drop_expired_traces(site: Site) -> None:
    for name, workflow in stored_config(site).workflows.items():
        while days := workflow.traces.retention_days:
            old = sa.select(_T.trace_id).where(_T.workflow == name, _T.received_at < site.now() - timedelta(days=days))
            with site.writing() as connection:
                if not (ids := connection.scalars(old.limit(AT_ONCE)).all()):
                    break
                _remove(connection, name, ids)

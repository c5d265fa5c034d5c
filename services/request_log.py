"""Stored traces: the request log, and one trace with why it was or was not scored."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..decisions.selecting import is_sampled, select
from ..decisions.trace_text import answer_in, question_in
from ..models.errors import BadInput, NotFound
from ..models.monitoring import Rule
from ..models.trace_tables import trace_scores, traces
from ..models.traces import ScoreStatus, Trace
from .access import owner_of, require, require_admin
from .audit import audit_export
from .listing import Listing, Page, Paging, Row, fields_of
from .matching import load_traces
from .rule_states import active_since
from .score_queue import over_budget
from .score_statistics import scores_of_trace, streamed
from .settings import stored_settings
from .site import Site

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


def _log(workflow: str, rule: str | None, since: datetime | None, until: datetime | None) -> Listing:
    of_trace = (
        (trace_scores.c.workflow == _T.workflow)
        & (trace_scores.c.trace_id == _T.trace_id)
        & (trace_scores.c.rule == rule)
    )
    score = sa.select(sa.func.avg(trace_scores.c.value)).where(of_trace).scalar_subquery() if rule else sa.null()
    query = sa.select(*(_T[name] for name in _COLUMNS[:-1]), score.label("score"))
    within = [*([_T.received_at >= since] if since else []), *([_T.received_at < until] if until else [])]
    query = query.where(_T.workflow == workflow, _T.is_evaluation.is_not(True), *within)
    return Listing(query, [_T.received_at.desc(), _T.trace_id], (_COLUMNS[0], *_COLUMNS[2:8]), _COLUMNS)


def _active_rules(connection: sa.Connection, workflow: str) -> list[str]:
    rules = stored_settings(connection).config.all_rules()
    return [key for key, rule in rules.items() if rule.workflow == workflow and rule.active]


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
        active = _active_rules(connection, workflow)
        rule = rule or next(iter(active), None)
        page = _log(workflow, rule, since, until).page(connection, paging)
        own = trace_scores.c
        which = own.workflow == workflow, own.trace_id.in_(each["trace_id"] for each in page["items"]), own.rule == rule
        ways = {
            row.trace_id: row.direction
            for row in connection.execute(sa.select(own.trace_id, own.direction).where(*which))
        }
    items = [each | {"direction": ways.get(each["trace_id"])} for each in page["items"]]
    return page | {"items": items, "rule": rule, "active_rules": active}


def export_traces(
    site: Site, workflow: str, rule: str | None, since: datetime | None, until: datetime | None, search: str = ""
) -> Iterator[str]:
    with site.reading() as connection:
        _require(site, connection, workflow)
        rule = rule or next(iter(_active_rules(connection, workflow)), None)
    audit_export(site, f"requests of {workflow}")
    return streamed(
        site, _log(workflow, rule, since, until).found(search).order_by(_T.received_at), fields_of, _COLUMNS
    )


def unknown_workflows(site: Site) -> list[dict[str, Any]]:
    require_admin(site)
    query = sa.select(_T.workflow, sa.func.count().label("traces"), sa.func.max(_T.received_at).label("last_at"))
    with site.reading() as connection:
        rows = connection.execute(
            query.where(_T.workflow.not_in(stored_settings(connection).config.workflows)).group_by(_T.workflow)
        )
        return [fields_of(row) for row in rows]


def whole_id(site: Site, workflow: str, given: str) -> str:
    """Of the one trace whose id ends so, as the request log shows it, or whose sender called it that."""
    if len(given) == 32:
        return given
    which = _T.trace_id.endswith(given.lower(), autoescape=True) if len(given) >= 8 else sa.false()
    with site.reading() as connection:
        _require(site, connection, workflow)
        query = sa.select(_T.trace_id).where(_T.workflow == workflow, which | (_T.name == given))
        found = connection.scalars(query.limit(2)).all()
    if len(found) > 1:
        raise BadInput(f"Several traces go by '{given}'. `qualgate traces list` shows their whole ids.")
    return found[0] if found else given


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
        config, since = stored_settings(connection).config, active_since(connection)
        held = workflow in over_budget(site, connection, config)
    why = {
        key: _outcomes(own, held)
        if (own := [s for s in scores if s["rule"] == key])
        else _why(rule, trace, row, since.get(key))
        for key, rule in config.all_rules().items()
        if rule.workflow == workflow
    }
    said = {"question": question_in(trace.whole.input), "answer": answer_in(trace.whole.output)}
    return asdict(trace) | fields_of(row, "workflow", "received_at") | said | {"scores": scores, "rules": why}


def _outcomes(scores: list[dict[str, Any]], held: bool) -> str:
    def outcome(status: str, error: str | None) -> str:
        cause = "today's judge budget is spent." if held and status == ScoreStatus.PENDING else error
        return f"{status.capitalize()}: {cause}" if cause else f"{status.capitalize()}."

    return " ".join(dict.fromkeys(outcome(each["status"], each["error"]) for each in scores))


def _why(rule: Rule, trace: Trace, row: Row, since: datetime | None) -> str:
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

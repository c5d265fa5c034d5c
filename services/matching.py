"""Ready traces meet the rules: each match becomes one score, pending or skipped."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError
from pydantic_core import from_json

from ..decisions.assembling import assemble
from ..decisions.periods import slot_of
from ..decisions.selecting import is_sampled, select
from ..decisions.trace_text import question_in
from ..metrics.base import Library
from ..metrics.loading import StillLoading, in_a_hurry
from ..metrics.rule_inputs import Scoring
from ..models.config import Config
from ..models.errors import BadSetting
from ..models.tables import labels, settings
from ..models.text import excerpt
from ..models.trace_tables import rule_states, score_texts, spans, trace_scores, traces
from ..models.traces import ScoreStatus, Trace
from .database import lock
from .listing import Row
from .rule_states import active_since
from .settings import Stored, stored_settings
from .site import Site

AT_ONCE = 300
LOAD_PATIENCE = 3
MATCHING = "matching"
"""The lock under which scores are made, and traces erased."""

Draft = tuple[dict[str, Any], dict[str, Any]]
"""A score's row, and the row of its texts."""
Again = Callable[[Row, Draft], bool]

_LABELLED = sa.exists().where(labels.c.score_id == trace_scores.c.id)

log = logging.getLogger(__name__)


def scorings_of(site: Site, config: Config, workflow: str) -> dict[str, Scoring]:
    """Raises BadSetting where a rule's metric cannot be loaded here."""
    library = Library(site.folder, config.judges, config.evaluators)
    return {key: Scoring(key, rule, library) for key, rule in config.all_rules().items() if rule.workflow == workflow}


def load_traces(connection: sa.Connection, workflow: str, ids: Sequence[str]) -> dict[str, Trace]:
    bodies: dict[str, dict[str, Any]] = {}
    query = spans.select().where(spans.c.workflow == workflow, spans.c.trace_id.in_(ids))
    for _, trace_id, span_id, body in connection.execute(query).all():
        bodies.setdefault(trace_id, {})[span_id] = from_json(body)
    return {trace_id: assemble(trace_id, own) for trace_id, own in bodies.items()}


def drafts_of(scoring: Scoring, trace: Trace, received_at: datetime, stored: Stored, now: datetime) -> Iterator[Draft]:
    workflow = scoring.rule.workflow
    for step in select(scoring.rule, trace)[0] if is_sampled(trace.id, scoring.rule.sampling) else ():
        inputs = scoring.inputs(trace, step)
        can_look_up = workflow in stored.truth_versions and trace.ground_truth is None
        skip = scoring.failure_in(step) or scoring.lacking(inputs, can_look_up)
        row = {
            "workflow": workflow,
            "trace_id": trace.id,
            "span_id": step.id,
            "rule": scoring.key,
            "name": scoring.name,
        }
        row |= {"direction": scoring.metric.direction(), "model": step.model or trace.whole.model}
        row |= {"user_id": trace.user_id, "session_id": trace.session_id, "message_id": trace.message_id}
        row |= {"created_at": received_at, "slot": slot_of(received_at), "provisional": not trace.has_root}
        row |= (
            {"status": ScoreStatus.SKIPPED, "due_at": None} if skip else {"status": ScoreStatus.PENDING, "due_at": now}
        )
        yield row, {"inputs": inputs, "detail": skip}


def _identity(row: Mapping[Any, Any]) -> tuple[str, str, str]:
    return row["trace_id"], row["rule"], row["span_id"]


def _was_skipped(old: Row, _: Draft) -> bool:
    return old.status == ScoreStatus.SKIPPED


def _is_outdated(scorings: Mapping[str, Scoring], edited: Mapping[str, datetime], old: Row, new: Draft) -> bool:
    """Whether late spans have changed what a score read. An edit to its rule does not count, and a label keeps it."""
    row, texts = new
    if old.labelled or edited.get(row["rule"], old.created_at) > old.created_at:
        return False
    turned = old.provisional and (row["status"] == ScoreStatus.SKIPPED) != (old.status == ScoreStatus.SKIPPED)
    return turned or scorings[row["rule"]].differs(old.inputs, texts["inputs"])


def new_drafts(
    connection: sa.Connection, workflow: str, drafts: list[Draft], again: Again = _was_skipped
) -> tuple[list[Draft], list[int]]:
    """Those that have no score yet or are to be made `again`, and the ids of the scores that they replace."""
    own = (trace_scores.c.workflow == workflow) & trace_scores.c.trace_id.in_({row["trace_id"] for row, _ in drafts})
    rules, names = ({row[key] for row, _ in drafts} for key in ("rule", "name"))
    own &= trace_scores.c.rule.in_(rules) | trace_scores.c.name.in_(names)
    query = sa.select(trace_scores, score_texts.c.inputs, _LABELLED.label("labelled"))
    found = connection.execute(query.join_from(trace_scores, score_texts).where(own))
    known, fresh, replaced = {_identity(row._mapping): row for row in found}, [], []
    by_name = {(old.trace_id, old.name, old.span_id): old for old in known.values()}  # A rule may have had another key.
    for row, texts in drafts:
        if old := known.get(_identity(row)) or by_name.get((row["trace_id"], row["name"], row["span_id"])):
            if not again(old, (row, texts)):
                continue
            replaced.append(old.id)
        fresh.append((row, texts))
    return fresh, replaced


def store_drafts(connection: sa.Connection, workflow: str, drafts: list[Draft], again: Again = _was_skipped) -> int:
    """The caller holds the lock. Returns how many were new."""
    fresh, replaced = new_drafts(connection, workflow, drafts, again) if drafts else ([], [])
    if replaced:
        connection.execute(trace_scores.delete().where(trace_scores.c.id.in_(replaced)))
    if fresh:
        keys = (trace_scores.c[name] for name in ("id", "trace_id", "rule", "span_id"))
        made = connection.execute(trace_scores.insert().returning(*keys), [row for row, _ in fresh])
        ids = {_identity(row._mapping): row.id for row in made}
        connection.execute(score_texts.insert(), [texts | {"score_id": ids[_identity(row)]} for row, texts in fresh])
    return len(fresh)


def summary_of(trace: Trace) -> dict[str, Any]:
    whole = trace.whole
    shown = {"name": whole.name[:200], "question": excerpt(question_in(whole.input)), "level": whole.level}
    who = {name: getattr(trace, name) for name in ("user_id", "session_id", "host", "client", "is_evaluation")}
    return shown | who | {"seconds": max(0, whole.end - whole.start) / 1e9}


def match_ready(site: Site) -> int:
    """One round. Returns how many traces it looked at."""
    query = traces.select().where(traces.c.ready_at <= site.now()).order_by(traces.c.ready_at).limit(AT_ONCE)
    with site.reading() as connection:
        if not (ready := connection.execute(query).all()):
            return 0
        stored, since = stored_settings(connection), active_since(connection)
    for workflow in {row.workflow for row in ready}:
        own = [row for row in ready if row.workflow == workflow]
        try:
            with in_a_hurry(LOAD_PATIENCE):
                _match(site, stored, since, workflow, own)
        except StillLoading:
            _put_off(site, workflow, own, timedelta(seconds=LOAD_PATIENCE))
        except (BadSetting, ValidationError) as error:
            log.warning("The rules of %s cannot be used: %s", workflow, error)
            _put_off(site, workflow, own, timedelta(minutes=1))
    return len(ready)


def _put_off(site: Site, workflow: str, ready: list[Row], wait: timedelta) -> None:
    """So that they hold up no other workflow's traces."""
    waiting = (traces.c.workflow == workflow) & traces.c.trace_id.in_([row.trace_id for row in ready])
    with site.writing() as connection:
        connection.execute(traces.update().where(waiting).values(ready_at=site.now() + wait))


def _settle(
    connection: sa.Connection, workflow: str, ids: list[str], since: Mapping[str, datetime], drafts: list[Draft]
) -> None:
    """Scores that were made before the root came stand, unless their rule, unchanged `since`, no longer matches."""
    own, matched = trace_scores.c, {_identity(row) for row, _ in drafts}
    early = (own.workflow == workflow) & own.trace_id.in_(ids) & own.provisional
    query = sa.select(own.id, own.trace_id, own.rule, own.span_id, own.created_at)
    rows = connection.execute(query.where(early, own.rule.in_(since), ~_LABELLED))
    stale = [row.id for row in rows if row.created_at >= since[row.rule] and _identity(row._mapping) not in matched]
    connection.execute(trace_scores.delete().where(own.id.in_(stale)))
    connection.execute(trace_scores.update().where(early).values(provisional=False))


_SEEN = traces.update().where(
    *(traces.c[name] == sa.bindparam(f"old_{name}") for name in ("workflow", "trace_id", "batches"))
)


def _match(site: Site, stored: Stored, since: Mapping[str, datetime], workflow: str, ready: list[Row]) -> None:
    scorings, now, drafts, seen = scorings_of(site, stored.config, workflow), site.now(), [], []
    with site.reading() as connection:
        loaded = load_traces(connection, workflow, [row.trace_id for row in ready])
        edits = sa.select(settings.c.name, settings.c.updated_at).where(settings.c.kind == "rules")
        edited = {row.name: row.updated_at for row in connection.execute(edits)}
    for row in ready:
        if trace := loaded.get(row.trace_id):
            for key, scoring in scorings.items():
                if key in since and row.received_at >= since[key]:
                    drafts += drafts_of(scoring, trace, row.received_at, stored, now)
            # A span that has arrived meanwhile has raised `batches`, and so leaves the trace to be looked at again.
            old = {"old_workflow": workflow, "old_trace_id": row.trace_id, "old_batches": row.batches}
            seen.append(old | summary_of(trace) | {"ready_at": None})
    with site.writing() as connection:
        lock(connection, MATCHING)
        still = sa.select(traces.c.trace_id).where(traces.c.workflow == workflow, traces.c.trace_id.in_(loaded))
        not_erased = set(connection.scalars(still))
        kept = [draft for draft in drafts if draft[0]["trace_id"] in not_erased]
        store_drafts(connection, workflow, kept, partial(_is_outdated, scorings, edited))
        if rooted := [row.trace_id for row in ready if row.batches > 1 and row.has_root]:
            unchanged = {key: max(at, edited.get(key, at)) for key, at in since.items() if key in scorings}
            _settle(connection, workflow, rooted, unchanged, drafts)
        if seen:
            connection.execute(_SEEN, sorted(seen, key=lambda each: each["old_trace_id"]))
        used = rule_states.c.rule.in_({row["rule"] for row, _ in drafts})
        connection.execute(rule_states.update().where(used).values(last_used_at=now))

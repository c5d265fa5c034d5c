"""Storing spans. They are masked first, and committed before the sender is answered."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from ..clients.masking import Masker
from ..clients.otlp import Batch
from ..decisions.access import may_report_deploy
from ..decisions.assembling import AFTER_THE_ROOT, wait_after
from ..models.config import Config
from ..models.errors import Forbidden
from ..models.monitoring import Traces
from ..models.trace_tables import erased_traces, spans, traces
from .database import insert_into
from .settings import stored_config
from .site import Site
from .site_values import pseudonyms
from .trace_privacy import trace_settings

MOST_SPAN_BYTES = 4_000_000


def _masker(site: Site, config: Config, name: str) -> Masker:
    workflow = config.workflows.get(name)
    if not may_report_deploy(site.actor, name, workflow.group if workflow else None):
        raise Forbidden(f"You may not send traces of '{name}'. That takes an ingest token, or write on the workflow.")
    if workflow:
        return Masker(workflow.traces.mask, pseudonyms(site))
    with site.reading() as connection:
        return Masker(trace_settings(connection, config).get(name, Traces()).mask, pseudonyms(site))


def store_spans(site: Site, batch: Batch) -> None:
    """Adds to the batch's count of rejected spans. One that is there already changes nothing."""
    config, now = stored_config(site), site.now()
    maskers = {
        name: _masker(site, config, name) for name in {site.actor.workflow or span.service for span in batch.spans}
    }
    rows, waits, stalled = [], {}, set()
    for service, trace_id, span_id, body in batch.spans:
        workflow = site.actor.workflow or service
        try:
            if workflow in stalled:
                raise TimeoutError
            body["name"], body["attributes"] = (
                maskers[workflow].text(body["name"]),
                maskers[workflow].attributes(body["attributes"]),
            )
        except (TimeoutError, RecursionError) as error:
            if slow := isinstance(error, TimeoutError):
                stalled.add(workflow)
            batch.reject(
                1, f"A span was left out: {'a mask pattern took too long' if slow else 'it is nested too deeply'}."
            )
            continue
        text = to_json(body).decode()
        if len(text) > MOST_SPAN_BYTES:
            batch.reject(1, f"A span was left out: it has over {MOST_SPAN_BYTES:,} characters.")
            continue
        rows.append(
            {
                "workflow": workflow,
                "trace_id": trace_id,
                "span_id": span_id,
                "body": text,
            }
        )
        wait = wait_after(body)
        waits[workflow, trace_id] = min(wait, waits.get((workflow, trace_id), wait))
    heads = [
        {
            "workflow": w,
            "trace_id": t,
            "received_at": now,
            "has_root": wait == AFTER_THE_ROOT,
            "ready_at": now + wait,
            "batches": 1,
        }
        for (w, t), wait in sorted(waits.items())  # In one order, so that two requests cannot deadlock.
    ]
    if rows:
        with site.writing() as connection:
            erased = _erased(connection, [head["trace_id"] for head in heads])
            heads, rows = (
                [each for each in own if (each["workflow"], each["trace_id"]) not in erased] for own in (heads, rows)
            )
            if rows:
                connection.execute(_note_arrival(connection, now), heads)
                connection.execute(insert_into(connection, spans).on_conflict_do_nothing(), rows)


def _erased(connection: sa.Connection, ids: list[str]) -> set[tuple[str, str]]:
    parts = (erased_traces.c.trace_id.in_(ids[start : start + 5000]) for start in range(0, len(ids), 5000))
    return {
        (row.workflow, row.trace_id) for part in parts for row in connection.execute(erased_traces.select().where(part))
    }


def _note_arrival(connection: sa.Connection, now: datetime) -> Any:
    insert = insert_into(connection, traces)
    soon = sa.literal(now + AFTER_THE_ROOT, traces.c.ready_at.type)
    changes = {
        "has_root": traces.c.has_root | insert.excluded.has_root,
        "ready_at": sa.case((traces.c.has_root, soon), else_=insert.excluded.ready_at),
        "batches": traces.c.batches + 1,
    }
    return insert.on_conflict_do_update(index_elements=list(traces.primary_key), set_=changes)

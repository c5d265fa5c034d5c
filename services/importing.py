"""Storing an exported run, for one other run to be compared with."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from ..clients.golden import golden_set
from ..clients.run_file import ExportedResult, ExportedRun
from ..models.results import State, Status, Usage
from ..models.tables import answers, runs, scores
from .database import insert_new
from .golden_sets import store_golden
from .history import find_run
from .measuring import measured_in, summarise
from .site import Site


def store_exported(site: Site, connection: sa.Connection, run_id: int, exported: ExportedRun) -> None:
    """Into a new run's row. Versions and keys are worked out again, so that no file can stand in for a stored set."""
    metrics = {}
    for name, metric in exported.plan.metrics.items():
        results = [each for each in exported.results if each.metric == name]
        items = {each.key: each.item.item() for each in results}
        golden = golden_set(
            list(items.values()), sorted({column for item in items.values() for column in item.row()}), 0, []
        )
        store_golden(connection, golden, site.now())
        _store_results(connection, run_id, results, dict(zip(items, golden.keys, strict=True)))
        metrics[name] = metric.model_copy(update={"golden_version": golden.version, "items": len(items)})
    plan, run = exported.plan.model_copy(update={"metrics": metrics}), find_run(connection, run_id)
    summaries = {
        name: asdict(summarise(connection, run_id, metric, measured_in(connection, run, plan, name, None)))
        for name, metric in metrics.items()
    }
    outcome = {"metrics": summaries, "notes": [f"It was imported, and is run {exported.id} of {exported.policy}."]}
    ended = {"state": State.COMPLETED, "verdict": exported.verdict, "finished_at": site.now(), "fully_scored": True}
    counts = {"scores_total": len(exported.results), "scores_done": len(exported.results)}
    values = {**ended, **counts, "revision": exported.revision, "plan": plan.written(), "outcome": outcome}
    connection.execute(runs.update().where(runs.c.id == run_id).values(values))


def _store_results(connection: sa.Connection, run_id: int, results: list[ExportedResult], keys: dict[str, str]) -> None:
    answer_rows: list[dict[str, Any]] = []
    score_rows: list[dict[str, Any]] = []
    for each in results:
        where = {"run_id": run_id, "item": keys[each.key], "repeat": each.repeat}
        documents = each.documents and [document.model_dump() for document in each.documents]
        error = each.error if each.status is Status.WORKFLOW_ERROR else None
        answer_rows.append(where | {"text": each.answer, "documents": documents, "error": error})
        detail = each.reasoning if each.status is Status.SCORED else each.error or "no cause is given"
        score_rows.append(
            where
            | {"metric": each.metric, "status": each.status, "value": each.score, "detail": detail}
            | vars(Usage())
        )
    insert_new(connection, answers, answer_rows)
    insert_new(connection, scores, score_rows)

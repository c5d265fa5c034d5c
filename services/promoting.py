"""Making golden items of production traces."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from ..clients.golden import item_of
from ..decisions.trace_text import answer_in, question_in
from ..metrics.base import NO_EXPECTED, Library
from ..metrics.lookup import Register
from ..metrics.registry import build_metric
from ..models.errors import BadSetting, NotFound
from ..models.fields import Label, Name, Settings
from ..models.items import FROM_TRACE, Item
from ..models.problems import refusal
from ..models.suites import Suite
from ..models.trace_tables import score_texts, trace_scores
from .access import require
from .editing import find_entry
from .golden_editing import edit_items
from .golden_sets import stored_items
from .matching import load_traces
from .settings import GOLDEN_VERSIONS, stored_settings
from .site import Site
from .suite_items import current_version, files_at

MOST_AT_ONCE = 200


class Promotion(Settings):
    workflow: Name
    trace: Label
    question: str | None = None
    """By default, the trace's."""
    answer: str | None = None
    """The corrected one. By default, the trace's ground truth; never what the workflow said."""
    source: list[str] = Field(default_factory=list)


class Promotions(Settings):
    items: Annotated[list[Promotion], Field(min_length=1, max_length=MOST_AT_ONCE)]
    path: str | None = None
    dry_run: bool = False


def _drafts(site: Site, connection: sa.Connection, wishes: list[Promotion]) -> list[dict[str, Any]]:
    found, looked_up = {}, {}
    for workflow in {wish.workflow for wish in wishes}:
        require(site, connection, "read", "workflows", workflow)
        ids, own = [wish.trace.lower() for wish in wishes if wish.workflow == workflow], trace_scores.c
        find_entry(site, connection, "workflows", workflow)
        found |= {(workflow, key): trace for key, trace in load_traces(connection, workflow, ids).items()}
        query = sa.select(own.trace_id, score_texts.c.inputs).join_from(trace_scores, score_texts)
        for key, inputs in connection.execute(
            query.where(own.workflow == workflow, own.trace_id.in_(ids), score_texts.c.matched_question.is_not(None))
        ):
            looked_up[workflow, key] = inputs.get("expected")
    drafts = []
    for wish in wishes:
        if (trace := found.get(key := (wish.workflow, wish.trace.lower()))) is None:
            raise NotFound(f"The workflow '{wish.workflow}' has no trace {wish.trace}.")
        truth = (trace.ground_truth or {}).get("answer") or looked_up.get(key)
        cells = {
            "question": wish.question or question_in(trace.whole.input),
            "answer": wish.answer or truth,
            "source": wish.source,
        }
        drafts.append({"cells": cells | {FROM_TRACE: "/".join(key)}, "said": answer_in(trace.whole.output)})
    return drafts


def promote(site: Site, suite: str, wish: Promotions) -> dict[str, Any]:
    """A question that the set has is left out. One that is only like another is added, and `similar` names that."""
    with site.reading() as connection:
        require(site, connection, "write", "suites", suite)
        entry, config = find_entry(site, connection, "suites", suite), stored_settings(connection).config
        version = current_version(entry["settings"] | {GOLDEN_VERSIONS: entry[GOLDEN_VERSIONS]}, wish.path)
        drafts, known = (
            _drafts(site, connection, wish.items),
            [item for _, item in stored_items(connection, version or "")],
        )
    settings, library = Suite.model_validate(entry["settings"]), Library(site.folder, config.judges, config.evaluators)
    entries = {name: own for name in files_at(settings, wish.path) if (own := settings.metrics[name]).enabled}
    metrics = {name: build_metric(own.type, own.model_extra or {}, library) for name, own in entries.items()}
    links, register = (
        {item.columns.get(FROM_TRACE) for item in known},
        _register_of(tuple(item.question for item in known)),
    )
    new, outcomes, problems = [], [], []
    for index, draft in enumerate(drafts):
        if not draft["cells"]["question"]:
            problems.append(BadSetting("is required", "items", index, "question"))
        item = item_of(draft["cells"] | {"question": draft["cells"]["question"] or "?"})
        near = [
            each
            for each in (register.find(item.question), _register(each.question for each in new).find(item.question))
            if each
        ]
        twin = max(near, key=lambda each: each.exact, default=None)
        lacks = {name: lack for name, metric in metrics.items() if (lack := metric.lacks(item))}
        if added := not (twin and twin.exact) and item.columns[FROM_TRACE] not in links:
            new.append(item)
            links.add(item.columns[FROM_TRACE])
        if added and NO_EXPECTED in lacks.values():
            problems.append(BadSetting("is required", "items", index, "answer"))
        elif added and lacks and len(lacks) == len(metrics):
            problems.append(
                BadSetting(f"No metric could score it: {next(iter(lacks.values()))}.", "items", index, "answer")
            )
        notes = {"added": added, "similar": twin and twin.item.question, "unscorable": lacks, "said": draft["said"]}
        outcomes.append(
            {"workflow": wish.items[index].workflow, "trace": wish.items[index].trace, "item": item.row(), **notes}
        )
    if problems and not wish.dry_run:
        raise refusal(problems)
    if new and not wish.dry_run:
        version = edit_items(site, suite, wish.path, lambda items: items.extend(new), version)["version"]
    return {"version": version, "added": len(new), "items": outcomes}


def _register(questions: Iterable[str]) -> Register:
    return Register(Item(question, "any") for question in questions)


_register_of = lru_cache(maxsize=1)(_register)  # A preview, and then its save.

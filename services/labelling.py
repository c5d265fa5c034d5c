"""The queue of answers to label; and storing, importing and exporting labels."""

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from ..clients.label_files import is_unsure, labels_in, read_label_table
from ..decisions.checks import item_fails
from ..models.errors import BadInput, NotFound
from ..models.problems import first_few
from ..models.tables import labels
from ..models.text import as_text, excerpt
from .audit import audit, audit_export
from .database import upsert
from .exporting import as_cell
from .label_subjects import Scored, Subject, find_subject
from .listing import Row, stamp
from .site import Site

Word = Literal["good", "bad", "unsure"]
_WORDS: dict[bool | None, Word] = {True: "good", False: "bad", None: "unsure"}
_CONTENT = ("question", "answer", "expected", "contexts")


def stored_labels(connection: sa.Connection, subject: Subject) -> list[Row]:
    query = labels.select().where(labels.c.subject == subject.name)
    return list(connection.execute(query.order_by(labels.c.created_at, labels.c.answer)))


def blind(scored: Scored) -> dict[str, Any]:
    """What a person needs to label it, without the judge's view."""
    texts = scored.item.question, scored.answer.text, scored.item.answer or None, scored.answer.contexts
    turns = [turn["content"] for turn in scored.answer.history]
    return {"id": scored.id, **dict(zip(_CONTENT, texts, strict=True)), "turns": turns, "columns": scored.item.columns}


def revealed(subject: Subject, scored: Scored, good: bool | None) -> dict[str, Any]:
    passed = not item_fails(scored.score, subject.pass_score, subject.direction)
    judged = {"score": scored.score, "reasoning": scored.reasoning, "direction": subject.direction}
    return blind(scored) | judged | {"label": _WORDS[good], "agrees": None if good is None else good == passed}


def _unlabelled(subject: Subject, known: list[Row], count: int, worst: bool) -> list[Scored]:
    taken = {row.answer for row in known}
    return [each for each in subject.first(len(taken) + count, worst) if each.answer_key not in taken][:count]


def label_queue(
    site: Site,
    name: str,
    run: int | None = None,
    worst: bool = False,
    anew: bool = False,
    wanted: str | None = None,
    after: str | None = None,
) -> dict[str, Any]:
    """The next answer that nobody has labelled, or the `wanted` one; and the judge's view of the one just labelled."""
    with site.reading() as connection:
        subject = find_subject(site, connection, name, "write", run, anew)
        known, named = stored_labels(connection, subject), subject.find(set(filter(None, (wanted, after))))
        if wanted and wanted not in named:
            raise NotFound(f"There is no scored answer '{wanted}' here.")
        coming = [named[wanted]] if wanted else _unlabelled(subject, known, 1, worst)
    own = {row.answer: row.good for row in known if row.labelled_by == site.actor.name}
    last = named.get(after or "")
    return {
        "subject": name,
        "evaluator": subject.metric[1].get("evaluator"),
        "population": subject.population | {"mean": None},
        "labelled": len({row.answer for row in known}),
        "next": blind(coming[0]) if coming else None,
        "last": revealed(subject, last, own[last.answer_key]) if last and last.answer_key in own else None,
    }


def _row(
    site: Site, subject: Subject, scored: Scored, good: bool | None, by: str, imported_by: str | None
) -> dict[str, Any]:
    where = {"subject": subject.name, "answer": scored.answer_key, "id": scored.id, "score_id": scored.score_id}
    return where | {"good": good, "labelled_by": by, "imported_by": imported_by, "created_at": site.now()}


def save_label(site: Site, name: str, answer_id: str, word: Word) -> dict[str, Any]:
    """It replaces the same person's earlier one."""
    good = None if word == "unsure" else word == "good"
    with site.reading() as connection:
        subject = find_subject(site, connection, name, "write")
        if (scored := subject.find({answer_id}).get(answer_id)) is None:
            raise NotFound(f"There is no scored answer '{answer_id}' here.")
    with site.writing() as connection:
        upsert(connection, labels, [_row(site, subject, scored, good, site.actor.name, None)])
    return revealed(subject, scored, good)


def import_labels(site: Site, name: str, path: Path) -> dict[str, int]:
    """All of them or none. A row with an empty label is counted, and left out."""
    with site.reading() as connection:
        subject = find_subject(site, connection, name, "write")
        (table := read_label_table(path)).require("id")
        given = [
            (place, row.get("id", ""), excerpt(row.get("labelled_by") or site.actor.name, 100), good)
            for (place, row), good in zip(table.rows, labels_in(table, subject.direction), strict=True)
            if good is not None or is_unsure(row)
        ]
        found = subject.find({each[1] for each in given})
    if unknown := [
        f"{place}: the id '{excerpt(key, 60)}' is not that of an answer scored here"
        for place, key, *_ in given
        if key not in found
    ]:
        raise BadInput(first_few(unknown))
    if not given:
        raise BadInput(f"{path}: has no row with a label")
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for place, key, by, good in given:
        new = _row(site, subject, found[key], good, by, site.actor.name)
        if rows.setdefault((new["answer"], by), new)["good"] != good:
            raise BadInput(f"{place}: the same person has labelled this answer differently above")
    with site.writing() as connection:
        upsert(connection, labels, list(rows.values()))
        audit(site, connection, "imported", f"labels of {name}", after={"labels": len(rows)})
    return {"labels": len(rows), "empty": len(table.rows) - len(given)}


def _as_csv(columns: Collection[str], rows: list[dict[str, Any]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(
        [as_cell(as_text(cell) if isinstance(cell := row.get(name), list) else cell) for name in columns]
        for row in rows
    )
    return "\ufeff" + text.getvalue()


def export_labels(site: Site, name: str, sample: int | None = None, run: int | None = None) -> str:
    """As CSV. With `sample`, so many randomly drawn answers to label elsewhere, without the judge's view."""
    with site.reading() as connection:
        subject = find_subject(site, connection, name, "read", run)
        known = stored_labels(connection, subject)
        if sample:
            columns, rows = ("id", "label", *_CONTENT), list(map(blind, _unlabelled(subject, known, sample, False)))
        else:
            found, columns = (
                subject.find({row.id for row in known}),
                ("id", "label", "labelled_by", "labelled_at", "score", *_CONTENT),
            )
            rows = [
                revealed(subject, found[row.id], row.good)
                | {"labelled_by": row.labelled_by, "labelled_at": stamp(row.created_at)}
                for row in known
                if row.id in found
            ]
    audit_export(site, f"labels of {name}")
    return _as_csv(columns, rows)

"""A golden set file as items."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..models.errors import BadInput, BadSetting
from ..models.items import OWN_COLUMNS, GoldenSet, Item, numbered
from ..models.suites import GoldenFile
from ..models.text import as_text, column_name, composed, counted, storable, to_json
from .files import MEGABYTE, read_bytes, read_text
from .golden_columns import Table, assign_columns, rival_answers, within_limit
from .golden_csv import read_csv
from .golden_json import read_json

MOST_BYTES = 200 * MEGABYTE
MOST_TURNS = 100


def read_golden(folder: Path, file: GoldenFile) -> GoldenSet:
    path = folder / file.path
    table = read_table(path, file)
    own, others = assign_columns(str(path), table.header, file)
    table.notes += rival_answers(table.header, own, file)
    items, skipped = [], []
    for number, cells in within_limit(str(path), table.rows):
        try:
            item = _item(_named(own, cells), _named(others, cells))
        except ValueError as error:
            raise BadInput(f"{path}{table.unit}{number}: {error}") from None
        if item.question and not (len(cells) > 1 and cells == table.header):
            items.append(item)
        else:
            skipped.append(number)
    if not items:
        raise BadInput(f"{path}: has no row with a question")
    if skipped:
        first = f"{path.name}{table.unit}{skipped[0]}"
        table.notes.append(f"skipped {counted(len(skipped), 'row')} with no question, the first at {first}")
    return golden_set(items, sorted({*own, *others, "question"}), len(skipped), table.notes)


def golden_set(items: list[Item], columns: list[str], skipped: int, notes: list[str]) -> GoldenSet:
    keys = numbered(item.content() for item in items)
    version = hashlib.sha256(to_json([columns, keys, [item.id for item in items]]).encode()).hexdigest()[:16]
    return GoldenSet(version, items, keys, columns, skipped, notes)


def with_items(items: list[Item], columns: Iterable[str]) -> GoldenSet:
    """A set that was edited keeps its columns, and gains those of its new items."""
    return golden_set(items, sorted({*columns, *(name for item in items for name in item.row())}), 0, [])


def read_table(path: Path, file: GoldenFile) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        from .golden_xlsx import read_xlsx

        return read_xlsx(str(path), read_bytes(path, MOST_BYTES), file)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return read_json(str(path), read_text(path, MOST_BYTES, file.encoding), file)
    if suffix in (".csv", ".tsv", ".txt"):
        return read_csv(str(path), read_text(path, MOST_BYTES, file.encoding), file)
    raise BadInput(f"{path}: a golden set is a .csv, .tsv, .json, .jsonl or .xlsx file")


def _clean(cell: str) -> str:
    """The same text whichever system saved it, and whether it was typed or pasted from a web page."""
    return composed(storable(cell.strip().replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")))


def _named(columns: dict[str, int], cells: list[str]) -> dict[str, str]:
    return {name: text for name, index in columns.items() if index < len(cells) and (text := _clean(cells[index]))}


def _item(own: dict[str, str], others: dict[str, str]) -> Item:
    item = Item(own.get("question", ""), own.get("answer", ""), own.get("id", ""), columns=others)
    if cell := own.get("source"):
        item.source = _texts(listed if (listed := _listed(cell)) is not None else re.split(r"[;|\n]", cell))
    if cell := own.get("contexts"):
        item.contexts = _texts(listed if (listed := _listed(cell)) is not None else [cell])
    if cell := own.get("turns"):
        turns = _turns(cell)
        if item.question and item.question not in turns:
            turns.append(item.question)
        item.question = turns[-1] if turns else ""
        item.turns = turns if len(turns) > 1 else []
    return item


def item_of(row: Mapping[str, Any]) -> Item:
    """From a form or a request, as the same cells in a file would be read."""
    cells = {column_name(name): text for name, value in row.items() if value and (text := _clean(as_text(value)))}
    own = {name: cells.pop(name) for name in OWN_COLUMNS if name in cells}
    try:
        item = _item(own, cells)
    except ValueError as error:
        raise BadSetting(str(error), "turns") from None
    if not item.question:
        raise BadSetting("is required", "question")
    return item


def _listed(cell: str) -> list[Any] | None:
    """A cell that holds a list, as JSON or as pandas writes one."""
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, _python_literal):
            try:
                if isinstance(value := parse(cell), list):
                    return value
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return None


def _python_literal(cell: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return json.loads(json.dumps(ast.literal_eval(cell)))


def _texts(values: list[Any]) -> list[str]:
    return [text for value in values if value is not None and (text := _clean(as_text(value)))]


def _turns(cell: str) -> list[str]:
    if (listed := _listed(cell)) is None:
        raise ValueError('turns must be a list, such as ["Hello", "And abroad?"]')
    if len(listed) > MOST_TURNS:
        raise ValueError(f"has more than the limit of {MOST_TURNS} turns")
    messages = []
    for turn in listed:
        if isinstance(turn, dict):
            if turn.get("role", "user") != "user" or not (turn.get("content") or turn.get("question")):
                raise ValueError("each turn must be a message of the user's; the workflow gives the replies")
            turn = turn.get("content") or turn["question"]
        messages.append(turn)
    return _texts(messages)


def require_answers(golden: GoldenSet, where: str) -> GoldenSet:
    if not any(item.answer for item in golden.items):
        raise BadInput(f"{where}: has no answers, and so is no ground truth. Its columns: {', '.join(golden.columns)}")
    return golden

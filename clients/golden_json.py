"""JSON and JSON Lines files. Either may hold one list, an object around one list, or one object after another."""

import json
import re
from collections.abc import Iterator
from typing import Any, Self

from ..models.errors import BadInput
from ..models.suites import GoldenFile
from ..models.text import as_text, column_name
from .golden_columns import MOST_COLUMNS, Table, header_strength, require_few_cells, within_limit

MOST_BRACKETS = 5_000_000
_SPACE = re.compile(r"\s*")


class _Number(float):
    """Remembers how it was written, since cells stay text: 1.50 is not 1.5."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result


# pandas writes a missing cell as NaN.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_Number, parse_constant=lambda _: None)


def _values(where: str, text: str) -> Iterator[tuple[int, Any]]:
    line, counted, end = 1, 0, 0
    while (start := _skip_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise BadInput(f"{where}:{error.lineno}: is not valid JSON: {error.msg} (column {error.colno})") from None
        except ValueError as error:
            raise BadInput(f"{where}:{line}: {error}") from None
        except RecursionError:
            raise BadInput(f"{where}:{line}: is nested too deeply") from None
        yield line, value


def _skip_space(text: str, start: int) -> int:
    return space.end() if (space := _SPACE.match(text, start)) else start


def _cell(value: Any) -> str:
    if value is None or value == []:
        return ""
    return value.text if isinstance(value, _Number) else as_text(value)


def _listed(value: Any, file: GoldenFile) -> list[Any] | None:
    if isinstance(value, dict) and not header_strength(list(value), file):
        lists = [inner for inner in value.values() if isinstance(inner, list) and inner and isinstance(inner[0], dict)]
        return lists[0] if len(lists) == 1 else None
    return value if isinstance(value, list) else None


def read_json(where: str, text: str, file: GoldenFile) -> Table:
    if text.count("{") + text.count("[") > MOST_BRACKETS:  # One list is decoded whole, before its items are counted.
        raise BadInput(f"{where}: has more than the limit of {MOST_BRACKETS:,} opening brackets")
    records, unit = within_limit(where, _values(where, text)), ":"
    if len(records) == 1 and (listed := _listed(records[0][1], file)) is not None:
        records, unit = within_limit(where, enumerate(listed, 1)), ", item "
    table = Table([], [], [], unit)
    by_name: dict[str, int] = {}
    by_key: dict[str, int] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise BadInput(f'{where}{unit}{number}: an item must be an object, such as {{"question": "..."}}')
        for key in record:
            if key not in by_key:
                by_key[key] = by_name.setdefault(column_name(key), len(by_name))
                table.header += [key] * (len(by_name) - len(table.header))
        cells = {by_key[key]: _cell(value) for key, value in record.items()}
        if len(cells) < len(record):
            raise BadInput(f"{where}{unit}{number}: two keys differ only in letter case or spacing")
        if len(by_name) > MOST_COLUMNS:
            break
        require_few_cells(where, len(records) * len(by_name))
        table.rows.append((number, [cells.get(index, "") for index in range(len(by_name))]))
    return table

"""CSV and TSV files, however they were saved."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..models.errors import BadInput
from ..models.suites import GoldenFile
from .golden_columns import (
    HEADER_SEARCH_ROWS,
    Row,
    Table,
    below_header,
    find_header,
    no_header,
    require_few_cells,
    within_limit,
)

LONGEST_CELL = 1_000_000
SEPARATORS = ",\t;|"


def csv_rows(where: str, text: str, separator: str) -> Iterator[Row]:
    """The rows that hold something, each with the line that it starts on."""
    csv.field_size_limit(LONGEST_CELL)
    # A StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode("utf-8", "surrogatepass")), "utf-8", "surrogatepass", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {LONGEST_CELL:,} characters, or a quote is never closed"
        else:
            cause = 'a quoted cell is not closed where it ends. Inside a quoted cell, write each " twice'
        raise BadInput(f"{where}:{line}: {cause}") from None


def read_csv(where: str, text: str, file: GoldenFile) -> Table:
    if text.lstrip().startswith("```"):
        raise BadInput(f"{where}:1: starts with a Markdown code fence. Remove the ``` lines")
    separators = "\t,;|" if file.path.lower().endswith(".tsv") else SEPARATORS
    headers = {separator: find_header(_first_rows(text, separator), file) for separator in separators}
    separator = max(separators, key=lambda s: found[0] if (found := headers[s]) else (0, False))
    if (header := headers[separator]) is None:
        first = next(csv_rows(where, text, separator), (1, []))
        raise no_header(where, first[1], file)
    require_few_cells(where, text.count(separator))
    table = below_header(within_limit(where, csv_rows(where, text, separator), HEADER_SEARCH_ROWS), header[1])
    _check_widths(where, table, separator)
    return table


def _first_rows(text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(BadInput):  # Quotes make no sense under the wrong separator.
        for row in islice(csv_rows("", text[:LONGEST_CELL], separator), HEADER_SEARCH_ROWS):
            rows.append(row)
    return rows


def _check_widths(where: str, table: Table, separator: str) -> None:
    """An unquoted separator shifts every later cell, even when all that it pushes off the end is empty."""
    named = max(index for index, name in enumerate(table.header) if name.strip()) + 1
    allowed = max(len(table.header), min((len(cells) for _, cells in table.rows), default=0))
    for line, cells in table.rows:
        if len(cells) > allowed or any(map(str.strip, cells[named:])):
            raise BadInput(
                f"{where}:{line}: has {len(cells)} cells, and the header names {named}. "
                f"Put quotes around a cell that holds {separator!r}"
            )
        if len(cells) < named and cells[0].startswith("#"):
            raise BadInput(f"{where}:{line}: could be a comment or an item. Remove it, or give it all {named} cells")

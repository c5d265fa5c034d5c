"""Excel workbooks, with cells as the sheet shows them."""

import io
import re
import warnings
import zipfile
from datetime import datetime, time
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from ..models.errors import BadInput
from ..models.suites import GoldenFile
from ..models.text import suggestion
from .files import MEGABYTE
from .golden_columns import MOST_COLUMNS, Row, Table, below_header, find_header, no_header, require_few_cells

MOST_UNPACKED = 1000 * MEGABYTE
MOST_ROWS = 1_048_576  # As many as a sheet has in Excel.
MOST_TAGS = 50_000_000
_UNREADABLE = "\0"  # No cell can hold a NUL, so it can mark those whose value is missing.


def read_xlsx(where: str, data: bytes, file: GoldenFile) -> Table:
    sheets = _sheets(where, data, file)
    if file.sheet is not None:
        if file.sheet not in sheets:
            raise BadInput(f"{where}: has no sheet '{file.sheet}'. {suggestion(file.sheet, sheets)}")
        sheets = {file.sheet: sheets[file.sheet]}
    headers = {name: found[1] for name, rows in sheets.items() if (found := find_header(rows, file))}
    if not headers:
        raise no_header(where, next((rows[0][1] for rows in sheets.values() if rows), []), file)
    if len(headers) > 1:
        names = ", ".join(f"'{name}'" for name in headers)
        raise BadInput(f"{where}: the sheets {names} all hold questions. Choose with golden: {{path: ..., sheet: ...}}")
    [(name, index)] = headers.items()
    table = below_header(sheets[name], index)
    table.unit = f", sheet '{name}', row "
    for number, cells in table.rows:
        for column, cell in zip(table.header, cells, strict=False):
            if column.strip() and cell.startswith(_UNREADABLE):
                raise BadInput(f"{where}{table.unit}{number}: the cell under '{column}' {cell[1:]}")
    return table


def _sheets(where: str, data: bytes, file: GoldenFile) -> dict[str, list[Row]]:
    try:
        _require_small(where, zipfile.ZipFile(io.BytesIO(data)))
        # openpyxl gives a cell's formula or its saved result, never both, and a missing result looks like a blank.
        sheets = _load(where, data, file, results=False)
        if any(cell.startswith(_UNREADABLE) for rows in sheets.values() for row in rows.values() for cell in row):
            for name, rows in _load(where, data, file, results=True).items():
                for number, results in rows.items():
                    formulas = sheets[name][number]
                    sheets[name][number] = [new or old for new, old in zip(results, formulas, strict=True)]
    except BadInput:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, in the XML parser or anywhere in openpyxl.
        raise BadInput(f"{where}: is not a readable xlsx workbook ({error}). Save it again as .xlsx") from None
    return {name: [row for row in rows.items() if any(map(str.strip, row[1]))] for name, rows in sheets.items()}


def _too_many_rows(where: str) -> BadInput:
    return BadInput(f"{where}: has more than the limit of {MOST_ROWS:,} rows")


def _require_small(where: str, book: zipfile.ZipFile) -> None:
    """Counting bytes is far quicker than reading the cells."""
    if sum(part.file_size for part in book.infolist()) > MOST_UNPACKED:
        raise BadInput(f"{where}: unpacks to more than the limit of {MOST_UNPACKED // MEGABYTE:,} MB")
    tags = 0
    for part in (each for each in book.infolist() if each.filename.endswith(".xml")):
        with book.open(part) as xml:
            rows = 0
            while chunk := xml.read(10 * MEGABYTE):
                rows, tags = rows + chunk.count(b"</row>"), tags + chunk.count(b"<")
                if rows > MOST_ROWS:
                    raise _too_many_rows(where)
                if tags > MOST_TAGS:
                    raise BadInput(f"{where}: has more than the limit of {MOST_TAGS:,} XML tags")


def _load(where: str, data: bytes, file: GoldenFile, results: bool) -> dict[str, dict[int, list[str]]]:
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter here.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
        sheets, cells = {}, 0
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible" or sheet.title == file.sheet:
                sheet.reset_dimensions()  # pyright: ignore[reportAttributeAccessIssue]  # Some writers get them wrong.
                rows = sheets[sheet.title] = {}
                for number, row in enumerate(sheet.iter_rows(), 1):
                    if number > MOST_ROWS:
                        raise _too_many_rows(where)
                    if row := row[: MOST_COLUMNS + 1]:
                        require_few_cells(where, cells := cells + len(row))
                        rows[number] = ["" if cell is EMPTY_CELL else _shown(cell) for cell in row]
        return sheets


def _shown(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "f":
        return f"{_UNREADABLE}is a formula with no saved result. Open the workbook and save it"
    if cell.data_type == "e":
        return f"{_UNREADABLE}holds the error {value}"
    if value is None:
        return " " if cell.data_type == "str" else ""  # The first is a formula whose result is the empty text.
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    # Excel stores a control character, such as the CR of a Windows line end, as _x000D_.
    return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16) or 0xFFFD), str(value))


def _number(value: float, number_format: str) -> str:
    """Formats that change how a number reads are kept: 007, 15%, 1,200.50."""
    if shape := re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%?)", number_format):
        grouped, whole, decimals, percent = shape.groups("")
        width = len(whole) + len(decimals) + bool(decimals)
        return f"{value * (100 if percent else 1):0{width}{',' if grouped else ''}.{len(decimals)}f}{percent}"
    return str(value) if isinstance(value, int) else f"{value:.15g}"

"""Tables of labels, in the formats of a golden set."""

from dataclasses import dataclass
from pathlib import Path

from ..models.errors import BadInput
from ..models.results import Direction
from ..models.suites import GoldenFile
from ..models.text import column_name, composed, excerpt
from .golden import read_table

MOST_ROWS = 100_000
# Each scale's words for a good answer, and for a bad one.
_VERDICTS = ({"good", "pass", "합격", "좋음"}, {"bad", "fail", "불합격", "나쁨"})
_ANSWERS = ({"yes", "y", "true", "o", "예", "네"}, {"no", "n", "false", "x", "아니오", "아니요"})
_UNSURE = ("unsure", "모름")


@dataclass(frozen=True)
class LabelTable:
    where: str
    columns: list[str]
    rows: list[tuple[str, dict[str, str]]]
    """Each with its place in the file."""

    def require(self, column: str) -> None:
        if column not in self.columns:
            raise BadInput(f"{self.where}: has no column '{column}'. Its columns: {excerpt(', '.join(self.columns))}")


def read_label_table(path: Path) -> LabelTable:
    table = read_table(path, GoldenFile(path=path.name, question="label"))
    columns = [column_name(name) for name in table.header]
    for twice in (name for name in set(columns) if name and columns.count(name) > 1):
        raise BadInput(f"{path}: has two columns called '{twice}'. Rename one")
    if len(table.rows) > MOST_ROWS:
        raise BadInput(f"{path}: has more than the limit of {MOST_ROWS:,} labels")
    rows = [
        (
            f"{path}{table.unit}{number}",
            {name: composed(cell).strip() for name, cell in zip(columns, cells, strict=False)},
        )
        for number, cells in table.rows
        if cells != table.header
    ]
    (found := LabelTable(str(path), columns, rows)).require("label")
    return found


def _read(cell: str) -> tuple[str, float] | None:
    """Its scale, and its value."""
    word = cell.casefold()
    for scale, (good, bad) in (("pass and fail", _VERDICTS), ("yes and no", _ANSWERS)):
        if word in good or word in bad:
            return scale, float(word in good)
    try:
        return "numbers", float(word.replace(",", "."))
    except ValueError:
        return None


def _column(table: LabelTable, column: str, wanted: str) -> list[tuple[str, float] | None]:
    """None for a cell that is empty or unsure."""
    table.require(column)
    values, first = [], {}
    for place, row in table.rows:
        cell = row.get(column, "")
        if (value := _read(cell)) is None and cell and cell.casefold() not in _UNSURE:
            raise BadInput(f"{place}: the {column} '{excerpt(cell, 40)}' is not {wanted}")
        if value and not (value[1] in (0, 1) if column == "label" else 0 <= value[1] <= 1):
            raise BadInput(f"{place}: the {column} '{excerpt(cell, 40)}' is on another scale. Each must be {wanted}")
        if value and (first := first or {"scale": value[0], "cell": cell})["scale"] != value[0]:
            raise BadInput(
                f"{place}: the {column} '{cell}' is on another scale than '{first['cell']}' above it. Keep to one"
            )
        values.append(value)
    return values


def labels_in(table: LabelTable, direction: Direction) -> list[bool | None]:
    """Whether each row's answer is good."""
    values = _column(table, "label", "good or bad, pass or fail, yes or no, or 1 or 0")
    if direction == "lower" and any(value and value[0] != "pass and fail" for value in values):
        raise BadInput(f"{table.where}: lower is better here, so 1 or yes could mean either. Write good and bad")
    return [value and bool(value[1]) for value in values]


def scores_in(table: LabelTable, column: str) -> list[float | None]:
    return [value and value[1] for value in _column(table, column, "a number from 0 to 1, or yes or no")]


def is_unsure(row: dict[str, str]) -> bool:
    return row.get("label", "").casefold() in _UNSURE

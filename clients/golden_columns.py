"""Which of a golden set's columns is the question, which the answer, and where the header is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..models.errors import BadInput
from ..models.items import OWN_COLUMNS
from ..models.suites import GoldenFile
from ..models.text import column_name, excerpt

HEADER_SEARCH_ROWS = 30
MOST_COLUMNS = 500
MOST_ITEMS = 1_000_000
MOST_CELLS = 50_000_000

# Names without their spaces, in ranks. The first rank that is present decides, and two names from it are ambiguous.
# `answer` beside `ground_truth` is one of those: in a Ragas export, `answer` is what the model said.
_EXPECTED = ("expected", "expectedanswer", "expectedoutput", "expectedresponse", "groundtruth", "정답", "모범답안")
_LIKELY = ("reference", "referenceanswer", "bestanswer", "correctanswer", "답변")
SYNONYMS: dict[str, tuple[tuple[str, ...], ...]] = {
    "question": (("question",), ("input", "query", "userinput", "질문", "질의"), ("questions", "prompt", "q", "입력")),
    "answer": (
        ("answer", *_EXPECTED),
        _LIKELY,
        ("answers", "답", "a"),
    ),
    "id": (("id",),),
    "source": (("source",), ("sources", "출처")),
    "contexts": (("contexts",), ("referencecontexts", "expectedcontexts")),
    "turns": (("turns",),),
}

Row = tuple[int, list[str]]


@dataclass
class Table:
    """A file's cells as text. Each row comes with its line, or with its number where `unit` says so."""

    header: list[str]
    rows: list[Row]
    notes: list[str]
    unit: str = ":"


def within_limit(where: str, rows: Iterable[Any], spare: int = 0) -> list[Any]:
    """It stops reading at the limit. `spare` is for what may stand above the items."""
    if len(found := list(islice(rows, MOST_ITEMS + spare + 1))) > MOST_ITEMS + spare:
        raise BadInput(f"{where}: has more than the limit of {MOST_ITEMS:,} items")
    return found


def require_few_cells(where: str, count: int) -> None:
    if count > MOST_CELLS:
        raise BadInput(f"{where}: has more than the limit of {MOST_CELLS:,} cells, counting the empty ones")


def _folded(header: str) -> str:
    return column_name(header).replace("_", "")


def _candidates(names: Sequence[str], role: str, file: GoldenFile) -> list[int]:
    if named := getattr(file, role):
        return [index for index, name in enumerate(names) if name == _folded(named)]
    taken = {_folded(other) for own in OWN_COLUMNS if (other := getattr(file, own))}
    if "q" not in names:
        taken.add("a")  # Without Q beside it, A is a choice in a multiple-choice test.
    ranks = ([i for i, name in enumerate(names) if name in rank and name not in taken] for rank in SYNONYMS[role])
    return next(filter(None, ranks), [])


def header_strength(cells: Sequence[str], file: GoldenFile) -> tuple[int, bool] | None:
    """How much a row looks like the header; None if it has no column to ask from."""
    names = [_folded(cell[:200]) for cell in cells[:MOST_COLUMNS]]
    roles = {role for role in OWN_COLUMNS if _candidates(names, role, file)}
    return (len(roles), sum(map(bool, names)) > 1) if roles & {"question", "turns"} else None


def find_header(rows: Sequence[Row], file: GoldenFile) -> tuple[tuple[int, bool], int] | None:
    """The strength and index of the best header among the first rows, which may begin with a title."""
    strengths = ((header_strength(cells, file), index) for index, (_, cells) in enumerate(rows[:HEADER_SEARCH_ROWS]))
    return max(((strength, index) for strength, index in strengths if strength), key=lambda x: x[0], default=None)


def below_header(rows: list[Row], index: int) -> Table:
    notes = [f"ignored what stands above the header on line {rows[index][0]}"] if index else []
    return Table(rows[index][1], rows[index + 1 :], notes)


def no_header(where: str, first_row: Sequence[str], file: GoldenFile) -> BadInput:
    found = excerpt(", ".join(first_row))
    if not found:
        return BadInput(f"{where}: is empty")
    if file.question:
        return BadInput(f"{where}: has no column '{file.question}'. It starts with: {found}")
    return BadInput(
        f"{where}: has no question column. It starts with: {found}. "
        "Call the column question, or name it with golden: {path: ..., question: ...}"
    )


def assign_columns(where: str, header: Sequence[str], file: GoldenFile) -> tuple[dict[str, int], dict[str, int]]:
    """The index of each of Qualgate's own columns, and of each other one by the name that templates use."""
    if len(header) > MOST_COLUMNS:
        raise BadInput(f"{where}: has more than the limit of {MOST_COLUMNS} columns")
    names = [_folded(cell) for cell in header]
    for index, name in enumerate(names):
        if name and name in names[:index]:
            raise BadInput(f"{where}: has two columns called '{header[index].strip()}'. Rename one")
    own = {}
    for role in OWN_COLUMNS:
        found = _candidates(names, role, file)
        if len(found) > 1:
            rivals = " and ".join(f"'{header[index].strip()}'" for index in found)
            raise BadInput(
                f"{where}: {rivals} could each be the {role}. Choose with golden: {{path: ..., {role}: ...}}"
            )
        if found:
            own[role] = found[0]
        elif named := getattr(file, role):
            raise BadInput(f"{where}: has no column '{named}'. Its columns: {excerpt(', '.join(header))}")
    if not own.keys() & {"question", "turns"}:
        raise no_header(where, header, file)
    others = {column_name(header[i]): i for i, name in enumerate(names) if name and i not in own.values()}
    return own, {f"file_{name}" if name in OWN_COLUMNS else name: index for name, index in sorted(others.items())}


def rival_answers(header: Sequence[str], own: dict[str, int], file: GoldenFile) -> list[str]:
    """Notes on columns that would have been the expected answer, had they stood alone."""
    rivals = [cell.strip() for i, cell in enumerate(header) if _folded(cell) in _LIKELY and i not in own.values()]
    return [
        f"took '{header[own['answer']].strip()}' as the expected answer, and not '{rival}'"
        for rival in ([] if file.answer else rivals)
    ]

"""An item of a golden set, the workflow's answer to it, and a score."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .text import short_digest

OWN_COLUMNS = ("question", "answer", "id", "source", "contexts", "turns")
REPLACE_ME = "replace_me"
"""In a starter golden set, the column that says yes where an item is only an example."""
FROM_TRACE = "from_trace"
"""The column that links an item back to the trace that it was made of, as WORKFLOW/ID."""


@dataclass(slots=True)
class Item:
    question: str
    answer: str = ""
    id: str = ""
    source: list[str] = field(default_factory=list)
    contexts: list[str] = field(default_factory=list)
    turns: list[str] = field(default_factory=list)  # The whole conversation, ending with `question`; or empty.
    columns: dict[str, str] = field(default_factory=dict)

    def cell(self, name: str) -> Any:
        return getattr(self, name) if name in OWN_COLUMNS else self.columns.get(name, "")

    def filled(self) -> dict[str, Any]:
        """The fields that hold something, as `Item(**...)` takes them."""
        return {name: value for name in (*OWN_COLUMNS, "columns") if (value := getattr(self, name))}

    def row(self) -> dict[str, Any]:
        """The item as a golden set file holds it."""
        return {name: value for name in OWN_COLUMNS if (value := getattr(self, name))} | self.columns

    def content(self, columns: Iterable[str] | None = None) -> str:
        """A hash of what the item asks and expects, counting only the named extra columns, or all of them.

        `id` counts only where it is named, because it is often a row number.
        """
        extra = self.columns if columns is None else {name: self.cell(name) for name in columns}
        return short_digest([self.question, self.answer, self.source, self.contexts, self.turns, extra])


def numbered(contents: Iterable[str]) -> list[str]:
    """A distinct key for each item: identical items are told apart by which repetition they are."""
    seen: dict[str, int] = {}
    keys = []
    for content in contents:
        seen[content] = count = seen.get(content, 0) + 1
        keys.append(content if count == 1 else short_digest([content, count]))
    return keys


@dataclass(frozen=True)
class GoldenSet:
    version: str
    items: list[Item]
    keys: list[str]
    columns: list[str]
    skipped: int
    notes: list[str]


@dataclass(slots=True)
class Document:
    text: str
    ids: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Answer:
    text: str
    documents: list[Document] | None = None  # None: the workflow did not say. Empty: it retrieved nothing.
    history: list[dict[str, str]] = field(default_factory=list)
    seconds: float | None = None
    model: str | None = None

    @property
    def contexts(self) -> list[str]:
        return [document.text for document in self.documents or ()]


@dataclass(frozen=True, slots=True)
class Score:
    value: float
    reasoning: str | None = None

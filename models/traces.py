"""A production trace, as it arrives and as rules see it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from .items import Document

# Every trace that a run starts has this prefix, so that it can be told from production traffic by its id alone.
TRACE_ID_PREFIX = "9a16a7e0e7a1"


class Span(NamedTuple):
    service: str
    trace_id: str
    span_id: str
    body: dict[str, Any]
    """name, parent, flags, start and end in nanoseconds, error, attributes, and resource."""


@dataclass(slots=True)
class Observation:
    """One step, the same whichever convention described it; or the whole trace, with the type TRACE and no id."""

    id: str
    type: str
    name: str
    parent: str = ""
    level: str = "DEFAULT"
    start: int = 0
    end: int = 0
    input: Any = None
    output: Any = None
    documents: list[Document] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    version: str | None = None
    tool_calls: int = 0


@dataclass(slots=True)
class Trace:
    id: str
    whole: Observation
    steps: list[Observation]
    has_root: bool
    tags: list[str] = field(default_factory=list)
    user_id: str | None = None
    session_id: str | None = None
    message_id: str | None = None
    host: str | None = None
    client: str | None = None
    uploads: list[str] = field(default_factory=list)
    ground_truth: dict[str, Any] | None = None
    is_evaluation: bool = False


class ScoreStatus(StrEnum):
    PENDING = "pending"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"

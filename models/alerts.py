"""Alerts, what they remember, and the notices that they send."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from .fields import Settings
from .results import Direction, Operator


class AlertKind(StrEnum):
    QUALITY = "quality"
    RULE = "rule"
    NO_REVISION = "no_revision"
    CHANGE_PAUSED = "change_paused"


class AlertState(StrEnum):
    OPEN = "open"
    RESOLVED = "resolved"
    CLOSED = "closed"


class Why(StrEnum):
    """Why a notice is given."""

    OPENED = "opened"
    DEGRADED = "degraded"  # The first such verdict of an alert that something else opened.
    REPEAT = "repeat"
    HELD = "held"  # A run passed, but over a lowered bar.
    RESOLVED = "resolved"
    CLOSED = "closed"
    TEST = "test"


WARNINGS = (Why.OPENED, Why.DEGRADED, Why.REPEAT)
ENDINGS = (Why.RESOLVED, Why.CLOSED)


class Delivery(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    WITHHELD = "withheld"
    FAILED = "failed"


class Bar(Settings):
    """A check as it stood: all that decides which values it lets through."""

    metric: str
    mode: str
    op: Operator
    threshold: float
    min_coverage: float
    confidence: float | None = None
    pass_score: float | None = None
    direction: Direction | None = None


class Failure(Settings):
    """What a check failed on."""

    run: int
    baseline: int | None
    version: str
    golden_version: str
    destination: str
    reading: str


class Remembered(Settings):
    bar: Bar
    decided: bool = True
    failure: Failure | None = None
    of_invalid: bool = False
    """From an invalid run, so only its bar counts. Without a failure it had too few scores, and only its floor does."""


@dataclass(frozen=True)
class Notice:
    """One message, as any channel gets it. It holds no conversation text."""

    key: str
    """The same on every try."""
    alert_key: str
    alert_id: int | None
    why: Why
    message: str
    created_at: datetime
    policy: str | None = None
    workflow: str | None = None
    suite: str | None = None
    run: int | None = None
    verdict: str | None = None
    url: str | None = None
    language: str = "en"

    @property
    def status(self) -> str:
        return self.why if self.why in ENDINGS else "firing"

"""What the API answers, for its OpenAPI document. Times are ISO 8601, in UTC."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from ..models.access import GroupRole, Role
from ..models.alerts import AlertKind, AlertState, Delivery, Why
from ..models.results import Check, MetricSummary, Reason, ReasonCode, State, Status, Verdict
from ..models.triggers import SkipCode, Trigger

T = TypeVar("T")


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True, defer_build=True)


class WrongField(Reply):
    place: list[str | int]
    message: str


class Error(Reply):
    code: str
    message: str
    fields: list[WrongField] | None = None


class Page(Reply, Generic[T]):
    items: list[T]
    total: int
    hidden: int
    """How many more there are that you may not see."""


class AlertEffect(Reply):
    id: int | None
    outcome: str


class AreaResult(Reply):
    result: Literal["pass", "fail", "undecided"]
    failed: int
    scored: int
    rate: float | None
    """In percent. It decides nothing."""
    unmet: list[str]


class GateStatus(Reply):
    result: Literal["pass", "fail", "pending"]
    verdict: Verdict
    run: int | None
    message: str


class Run(Reply):
    id: int
    policy: str
    state: State
    verdict: Verdict
    reasons: list[ReasonCode]
    trigger: Trigger
    revision: str | None
    baseline: int | None
    checks: list[Check]
    metrics: dict[str, MetricSummary]
    areas: dict[str, AreaResult]
    stopped_early: bool
    fully_scored: bool
    reason_details: list[Reason]
    notes: list[str]
    rechecks: dict[str, dict[str, Any]]
    """By judge: whether it has `moved` since it scored an earlier run."""
    alert: AlertEffect | None
    workflow: str
    suite: str
    rescore_of: int | None
    flow_run_id: str | None
    progress: dict[Literal["scores", "of"], int]
    started_by: str | None
    created_at: str
    started_at: str | None
    finished_at: str | None


class Result(Reply):
    metric: str
    item: dict[str, Any]
    answer: str | None
    status: Status
    score: float | None
    reasoning: str | None
    error: str | None


class Skipped(Reply):
    policy: str | None
    reason: SkipCode
    message: str


class Skip(Skipped):
    id: int
    workflow: str
    trigger: Trigger
    revision: str | None
    count: int
    first_at: str
    last_at: str


class Queued(Reply):
    id: int
    policy: str


class Receipt(Reply):
    runs: list[Queued]
    skips: list[Skipped]


class Deployment(Reply):
    id: int
    revision: str | None
    environment: str | None
    source: str
    live: bool
    """Whether the event said that the workflow now has this revision."""
    created_at: str


class Alert(Reply):
    id: int
    policy: str
    kind: AlertKind
    state: AlertState
    message: str
    run: int | None
    held: list[str]
    """Why the last pass did not resolve it."""
    unsent: int
    opened_at: str
    ended_at: str | None
    closed_by: str | None
    close_reason: str | None


class Sending(Reply):
    channel: str | None
    """Null for the inbox."""
    state: Delivery
    detail: str | None
    tries: int


class Notice(Reply):
    id: int
    why: Why
    run: int | None
    message: str
    created_at: str


class SentNotice(Notice):
    deliveries: list[Sending]


class AlertTimeline(Alert):
    notices: list[SentNotice]


class InboxNotice(Notice):
    alert_id: int
    policy: str
    important: bool
    read: bool


class Tested(Reply):
    channel: str
    sent: bool
    error: str | None


class Entry(Reply):
    name: str
    group: str | None
    version: str
    """Send it as If-Match, and a save is refused if someone else has saved since."""
    updated_at: str
    restricted: bool
    settings: dict[str, Any] | None
    """As in qualgate.yaml; null where they are restricted to administrators."""


class PolicyEntry(Entry):
    last_run: dict[str, Any] | None
    next_tick: str | None
    open_alerts: list[int]


class User(Reply):
    name: str
    admin: bool
    groups: dict[str, GroupRole]
    created_at: str


class Token(Reply):
    name: str
    role: Role | None
    groups: list[str]
    workflow: str | None
    user: str | None
    expires_at: str | None
    revoked_at: str | None
    used_at: str | None


class IssuedToken(Token):
    token: str
    """Shown only this once."""


class AuditRecord(Reply):
    id: int
    created_at: str
    actor: str
    action: str
    subject: str
    before: Any
    after: Any

"""What a run found."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

Direction = Literal["higher", "lower"]
Stage = Literal["retrieval", "generation"]
Mode = Literal["absolute", "delta", "ratio"]
Operator = Literal["gte", "gt", "lte", "lt"]
Interval = tuple[float, float]


class State(StrEnum):
    QUEUED = "Queued"
    RUNNING = "Running"
    COMPARING = "Comparing"
    COMPLETED = "Completed"
    ERROR = "Error"


UNFINISHED = (State.QUEUED, State.RUNNING, State.COMPARING)


class Verdict(StrEnum):
    PASS = "pass"
    DEGRADED = "degraded"
    INVALID = "invalid"
    NO_CRITERIA = "no_criteria"
    PENDING = "pending"


class ReasonCode(StrEnum):
    NO_ITEMS = "no_items"
    SCORING_INCOMPLETE = "scoring_incomplete"
    LOW_COVERAGE = "low_coverage"
    NO_SCORE = "no_score"
    BASELINE_VERSION_MISMATCH = "baseline_version_mismatch"
    BASELINE_ZERO = "baseline_zero"
    REVISION_CHANGED = "revision_changed"
    ROLLOUT_TIMEOUT = "rollout_timeout"
    SCORING_TIMEOUT = "scoring_timeout"
    DISPATCH_FAILED = "dispatch_failed"
    INTERRUPTED = "interrupted"
    DATA_LOST = "data_lost"


class Status(StrEnum):
    """How one item ended on one metric."""

    SCORED = "scored"
    WORKFLOW_ERROR = "workflow_error"
    METRIC_ERROR = "metric_error"


@dataclass(frozen=True)
class Reason:
    code: ReasonCode
    message: str
    metric: str | None = None


@dataclass(frozen=True)
class GateCount:
    """What a gate check counted. The interval is of the percentage that failed."""

    area: str | None
    subgroup: str | None
    task: str | None
    pass_score: float
    direction: Direction
    failed: int
    errors: int
    interval: Interval | None


@dataclass(frozen=True)
class Change:
    """One metric between two runs, on the items that both scored."""

    items: int
    before: float
    after: float
    delta: float
    worse: int
    better: int
    test: Literal["mcnemar", "sign_flip"]
    p_value: float
    """Two-sided."""


@dataclass(frozen=True)
class Check:
    metric: str
    kind: Literal["criterion", "gate"]
    result: Literal["pass", "fail", "undecided"]
    mode: Mode | Literal["failure_rate"]
    op: Operator
    threshold: float
    observed: float | None = None
    baseline: float | None = None
    value: float | None = None
    items: int = 0
    wants_baseline: bool = False
    confidence: float | None = None
    p_value: float | None = None
    """With a confidence: one-sided, and corrected across the policy's other such criteria."""
    within_noise: bool = False
    """It missed its threshold, and passes because the change is not significant."""
    gate: GateCount | None = None


@dataclass
class Usage:
    """What a judge was asked for one score, or for many."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class MetricSummary:
    items: int
    scored: int
    workflow_errors: int
    metric_errors: int
    mean: float | None
    min: float | None
    version: str
    golden_version: str
    stage: Stage
    direction: Direction
    usage: Usage = field(default_factory=Usage)
    causes: dict[str, int] = field(default_factory=dict)
    best_run: int | None = None
    since_best: float | None = None
    interval: Interval | None = None
    change: Change | None = None
    visible_drop: float | None = None
    """A smaller fall of the mean would usually not be significant on these items."""
    flaky: int = 0


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reasons: list[Reason] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Deployed:
    """What the revision probe saw."""

    revision: str | None = None
    definition_hash: str | None = None
    ready: bool = True
    definition: Any = field(default=None, repr=False, compare=False)
    """It can hold secrets, and is masked before it is stored."""

    @property
    def is_known(self) -> bool:
        return bool(self.revision or self.definition_hash)

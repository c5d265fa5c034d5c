"""Settings for scoring traces. They are checked and stored; nothing acts on them yet."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from .fields import Count, Finite, Percent, Positive, Settings
from .results import Operator


class RuleAlert(Settings):
    op: Operator = "gte"
    threshold: Finite = 0.8
    window: Positive = 3600
    min_count: Count = 1
    channels: list[str] = Field(default_factory=list)


class Rule(Settings):
    workflow: str
    evaluator: str | None = None
    metric: dict[str, JsonValue] | None = None
    judge: str | None = None
    target: Literal["trace", "retrieval", "generation"] | None = None
    filters: list[dict[str, JsonValue]] = Field(default_factory=list, max_length=10)
    sampling: Percent = 100
    mapping: dict[str, JsonValue] = Field(default_factory=dict)
    active: bool = True
    alert: RuleAlert | None = None


class AutoEval(Settings):
    judge: str
    types: list[Literal["response_quality", "retrieval_quality", "faithfulness"]] = Field(min_length=1)
    sampling: Annotated[float, Field(ge=1, le=100)] = 10

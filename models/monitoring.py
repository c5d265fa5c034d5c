"""Settings for alert channels and for scoring traces. They are checked and stored; nothing acts on them yet."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from .errors import BadSetting
from .fields import Count, Finite, Percent, Positive, Secret, Settings, Url
from .results import Operator


class Channel(Settings):
    webhook: Url | None = None
    secret: Secret | None = None
    """Signs the webhook."""
    slack: Secret | None = None
    teams: Secret | None = None
    email: Secret | None = None
    pagerduty: Secret | None = None

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if sum(map(bool, (self.webhook, self.slack, self.teams, self.email, self.pagerduty))) != 1:
            raise BadSetting("needs exactly one of webhook, slack, teams, email and pagerduty")
        return self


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

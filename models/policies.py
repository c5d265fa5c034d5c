"""Settings of the tie between a workflow and a suite."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from .errors import BadSetting
from .fields import Finite, Percent, Positive, Settings, Share, Whole
from .results import Mode, Operator

BaselineRule = Literal["last_pass", "last_run", "pinned"]


class Criterion(Settings):
    metric: str
    mode: Mode = "absolute"
    """absolute: the mean. delta: mean − baseline. ratio: that difference ÷ |baseline|."""
    op: Operator = "gte"
    threshold: Finite = 0.8
    confidence: Share | None = None


def _cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    if len(expression.split()) != 5:
        raise ValueError('a cron expression has five fields, such as "0 2 * * *"')
    try:
        CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        raise ValueError(f"is not a valid cron expression: {error}") from None
    return expression


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone such as Asia/Seoul") from None
    return name


class Triggers(Settings):
    manual: bool = True
    deploy: bool = True
    change: bool = False
    cron: Annotated[str, Field(max_length=128), AfterValidator(_cron)] | None = None
    timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"


class Alerts(Settings):
    enabled: bool = True
    cooldown: Whole = 3600
    channels: list[str] = Field(default_factory=list)


class Policy(Settings):
    workflow: str
    suite: str
    criteria: list[Criterion] = Field(default_factory=list)
    baseline: BaselineRule = "last_pass"
    min_coverage: Percent = 90
    """The percentage of a metric's items that must be scored."""
    scoring_timeout: Positive = 16200
    """Seconds that a run may score."""
    rollout_timeout: Positive = 900
    """Seconds that a run waits for its revision to be ready."""
    triggers: Triggers = Field(default_factory=Triggers)
    alerts: Alerts = Field(default_factory=Alerts)

    @model_validator(mode="after")
    def _one_criterion_per_mode(self) -> Self:
        seen = set()
        for index, criterion in enumerate(self.criteria):
            if (key := (criterion.metric, criterion.mode)) in seen:
                raise BadSetting(f"'{criterion.metric}' already has a criterion in {key[1]} mode", "criteria", index)
            seen.add(key)
        return self

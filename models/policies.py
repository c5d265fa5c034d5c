"""Settings of the tie between a workflow and a suite."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from .errors import BadSetting
from .fields import Count, Finite, Percent, Positive, Settings, Whole
from .results import Mode, Operator

BaselineRule = Literal["last_pass", "last_run", "pinned"]


class Criterion(Settings):
    metric: str
    mode: Mode = "absolute"
    """absolute: the mean. delta: mean − baseline. ratio: that difference ÷ |baseline|."""
    op: Operator = "gte"
    threshold: Finite = 0.8
    confidence: Annotated[float, Field(gt=0.5, lt=1)] | None = None
    """Such as 0.95: a missed threshold fails only when the change is also significant."""

    @model_validator(mode="after")
    def _has_a_change_to_test(self) -> Self:
        if self.confidence and self.mode == "absolute":
            raise BadSetting("tests the change from a baseline, so it needs mode: delta or ratio", "confidence")
        return self


_DAYS = "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
_PRESET = re.compile(rf"(?:daily|weekly +({_DAYS}))(?: +([01]?[0-9]|2[0-3]):([0-5][0-9]))?")


def cron_expression(written: str) -> str:
    """A preset as its five fields, and anything else as it is."""
    text = written.strip().lower()
    if preset := _PRESET.fullmatch(text):
        return f"{int(preset[3] or 0)} {int(preset[2] or 2)} * * {(preset[1] or '*')[:3]}"
    return "0 * * * *" if text == "hourly" else " ".join(written.split())


def _cron(written: str) -> str:
    from cronsim import CronSim, CronSimError

    if len((expression := cron_expression(written)).split()) != 5:
        raise ValueError('takes five fields, such as "0 2 * * *"; or hourly, "daily 02:00" or "weekly mon 09:00"')
    try:
        next(CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"is not a valid cron expression: {str(error) or 'it never comes'}") from None
    return written


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone such as Asia/Seoul") from None
    return name


TimeZone = Annotated[str, AfterValidator(_time_zone)]


class Triggers(Settings):
    manual: bool = True
    deploy: bool = True
    change: bool = False
    cron: Annotated[str, Field(max_length=128), AfterValidator(_cron)] | None = None
    """Five fields; or hourly, "daily 02:00" or "weekly mon 09:00"."""
    timezone: TimeZone = "UTC"
    deploy_window: Whole = 600
    """Seconds in which another event for the same revision is skipped."""
    min_gap: Whole = 300
    """Seconds after an automatic run in which schedule and change do not fire."""
    change_limit: Count = 12
    """Change runs in a day, after which that trigger pauses and alerts."""


class Alerts(Settings):
    enabled: bool = True
    cooldown: Whole = 3600
    """Seconds between repeats of one alert."""
    channels: list[str] = Field(default_factory=list)


class Policy(Settings):
    workflow: str
    suite: str
    connected: bool = True
    """A disconnected policy starts no run, and keeps its settings and history."""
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

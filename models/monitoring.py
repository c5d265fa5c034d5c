"""Settings for scoring production traces."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, StrictBool, model_validator

from .errors import BadSetting
from .fields import Count, Finite, JsonPath, Percent, Positive, Settings, shorthand
from .results import Operator


def _score_name(name: str) -> str:
    if not re.fullmatch("[a-z0-9_]{1,64}", name):
        raise ValueError("takes 1 to 64 lower-case letters, digits and _")
    return name


ScoreName = Annotated[str, AfterValidator(_score_name)]
FilterField = Literal[
    "type", "name", "level", "trace_name", "tags", "version", "user_id", "session_id", "metadata", "tool_calls"
]
FilterOp = Literal["any_of", "none_of", "all_of", "=", "contains", "does_not_contain", "starts_with", "ends_with"]
Source = Literal["input", "output", "metadata", "contexts", "ground_truth"]

_OF_A_SET, _OF_TEXT = ("any_of", "none_of"), ("=", "contains", "does_not_contain", "starts_with", "ends_with")
OPERATORS: dict[FilterField, tuple[str, ...]] = {
    "type": _OF_A_SET,
    "name": _OF_A_SET,
    "level": _OF_A_SET,
    "trace_name": _OF_A_SET,
    "tags": (*_OF_A_SET, "all_of"),
    "version": _OF_TEXT,
    "user_id": _OF_TEXT,
    "session_id": _OF_TEXT,
    "metadata": _OF_TEXT,
    "tool_calls": ("=",),
}
_TYPES = ("TRACE", "SPAN", "GENERATION", "RETRIEVER", "EMBEDDING", "TOOL", "AGENT", "CHAIN", "RERANKER", "GUARDRAIL")
_KNOWN_VALUES = {"type": (*_TYPES, "EVALUATOR", "EVENT"), "level": ("DEBUG", "DEFAULT", "WARNING", "ERROR")}
_SPACES_AS_UNDERSCORES = BeforeValidator(lambda v: v.strip().replace(" ", "_") if isinstance(v, str) else v)


class Filter(Settings):
    field: Annotated[FilterField, _SPACES_AS_UNDERSCORES]
    key: str | None = None
    """Of metadata, with dots for what is nested."""
    op: Annotated[FilterOp, _SPACES_AS_UNDERSCORES]
    value: list[str] | StrictBool | str

    @model_validator(mode="after")
    def _fits_its_field(self) -> Self:
        if self.op not in OPERATORS[self.field]:
            raise BadSetting(f"{self.field} takes {', '.join(OPERATORS[self.field])}", "op")
        if (self.field == "metadata") != bool(self.key):
            raise BadSetting("goes with the field metadata, which needs one", "key")
        if isinstance(self.value, list) and (not self.value or not self.op.endswith("_of")):
            raise BadSetting("must not be empty" if not self.value else f"must be one value for {self.op}", "value")
        if self.field == "tool_calls" and not str(self.value).isdecimal():
            raise BadSetting("must be a whole number", "value")
        return self

    def never_matches(self) -> str | None:
        if (known := _KNOWN_VALUES.get(self.field)) and any(value.upper() not in known for value in self.values):
            return f"must be among {', '.join(known)}"
        return None

    @property
    def values(self) -> list[str]:
        return (
            self.value
            if isinstance(self.value, list)
            else [str(self.value).lower() if isinstance(self.value, bool) else self.value]
        )


class Origin(Settings):
    """Where a variable's value comes from: a part of the trace, or a fixed text."""

    source: Source | None = Field(default=None, alias="from")
    path: JsonPath | None = None
    text: str | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.source) == bool(self.text) or (self.text and self.path):
            raise BadSetting("takes from, with an optional path; or text")
        return self


class RuleAlert(Settings):
    op: Operator = "gte"
    threshold: Finite = 0.8
    window: Positive = 3600
    """Seconds."""
    min_count: Count = 10
    channels: list[str] = Field(default_factory=list)


class Rule(Settings):
    workflow: str
    name: ScoreName | None = None
    """The score's name. By default, the rule's key."""
    evaluator: str | None = None
    metric: dict[str, JsonValue] | None = None
    """Instead of an evaluator, such as {type: context_overlap}."""
    judge: str | None = None
    target: Literal["none", "trace", "retrieval", "generation"] = "trace"
    """`none` looks at every step, and leaves the choice to the filters."""
    filters: list[Filter] = Field(default_factory=list, max_length=10)
    sampling: Percent = 100
    mapping: dict[str, Annotated[Origin, shorthand(lambda source: {"from": source}, Origin)]] = Field(
        default_factory=dict
    )
    active: bool = True
    alert: RuleAlert | None = None

    @model_validator(mode="after")
    def _scores_one_way(self) -> Self:
        if (self.evaluator is None) == (self.metric is None):
            raise BadSetting("needs either evaluator or metric")
        if self.metric is not None and not isinstance(self.metric.get("type"), str):
            raise BadSetting("needs a type", "metric")
        return self

    def metric_settings(self) -> tuple[str, dict[str, JsonValue]]:
        if self.metric is None:
            return "judge", {"evaluator": self.evaluator, "judge": self.judge}
        return str(self.metric["type"]), {key: value for key, value in self.metric.items() if key != "type"}


class AutoEval(Settings):
    judge: str
    types: list[Literal["response_quality", "retrieval_quality", "faithfulness"]] = Field(min_length=1)
    sampling: Annotated[float, Field(ge=1, le=100)] = 10


def _pattern(text: str) -> str:
    import regex

    try:
        if regex.compile(text).fullmatch(""):
            raise ValueError("matches the empty text")
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"is not a valid regular expression: {error}") from None
    return text


class Traces(Settings):
    mask: list[Annotated[str, Field(max_length=1000), AfterValidator(_pattern)]] = Field(
        default_factory=list, max_length=50
    )
    """More patterns to mask, beside card and resident registration numbers."""
    retention_days: Annotated[Positive, Field(le=36500)] | None = None
    daily_budget: Count | None = None
    """Judged scores a day, in UTC. The rest wait for the next."""

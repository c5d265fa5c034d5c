"""A run as `qualgate runs export` wrote it."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from ..models.errors import BadInput, BadSetting
from ..models.fields import Finite, Settings, Whole
from ..models.items import Item
from ..models.plan import Plan
from ..models.problems import explain
from ..models.results import Status, Verdict
from .files import MEGABYTE, read_text

MOST_BYTES = 1000 * MEGABYTE


class _Part(Settings):
    model_config = ConfigDict(extra="ignore")


class ExportedItem(_Part):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str]  # pyright: ignore[reportIncompatibleVariableOverride]

    question: str
    answer: str = ""
    id: str = ""
    source: list[str] = Field(default_factory=list)
    contexts: list[str] = Field(default_factory=list)
    turns: list[str] = Field(default_factory=list)

    def item(self) -> Item:
        return Item(**self.__dict__, columns=dict(self.__pydantic_extra__))


class _Document(_Part):
    text: str
    ids: list[str]


class ExportedResult(_Part):
    metric: str
    key: str
    repeat: Whole
    item: ExportedItem
    answer: str | None
    documents: list[_Document] | None
    status: Status
    score: Finite | None
    reasoning: str | None
    error: str | None

    @model_validator(mode="after")
    def _has_its_score(self) -> Self:
        if (self.score is None) == (self.status is Status.SCORED):
            raise BadSetting(f"does not go with the status {self.status}", "score")
        return self


class ExportedRun(_Part):
    format: Literal[1]
    id: int
    policy: str
    verdict: Verdict
    revision: str | None
    plan: Plan
    results: list[ExportedResult]

    @model_validator(mode="before")
    @classmethod
    def _can_be_a_baseline(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "results" not in data:
            raise BadSetting("it has no results. `qualgate runs export ID` writes them, and `run --json` does not")
        if not data.get("fully_scored"):
            raise BadSetting(f"its run, which is {data.get('verdict')}, was not fully scored")
        return data

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        found = Counter(metric for metric, *_ in {(each.metric, each.key, each.repeat) for each in self.results})
        wanted = {name: metric.items * metric.repeats for name, metric in self.plan.metrics.items()}
        if found != wanted or found.total() != len(self.results):
            raise BadSetting(
                f"it has {len(self.results):,} results, which are not the {sum(wanted.values()):,} of its run"
            )
        return self


def parse_exported_run(text: str | bytes, name: str) -> ExportedRun:
    try:
        return ExportedRun.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"] if first["type"] == "json_invalid" else explain(error.errors()[:3])
        raise BadInput(f"{name} cannot be a baseline: {cause}") from None


def read_exported_run(path: Path) -> ExportedRun:
    return parse_exported_run(read_text(path, MOST_BYTES), str(path))

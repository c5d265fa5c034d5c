"""Settings of what is measured: golden sets, metrics, evaluators and suites."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from .errors import BadSetting
from .fields import DEFAULT_GROUP, PLACEHOLDER, Concurrency, Name, Repeats, Settings, shorthand
from .results import Direction, Stage

Area = Literal["general", "module", "policy_ux", "safety"]


class GoldenFile(Settings):
    """A CSV, TSV, JSON, JSON Lines or xlsx file. The other keys name columns whose headers are unusual."""

    path: str = Field(min_length=1)
    question: str | None = None
    answer: str | None = None
    id: str | None = None
    source: str | None = None
    contexts: str | None = None
    turns: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    @model_serializer(mode="wrap")
    def _as_short_as_given(self, whole: SerializerFunctionWrapHandler) -> Any:
        return self.path if self.model_fields_set == {"path"} else whole(self)


Golden = Annotated[GoldenFile, shorthand(lambda path: {"path": path}, GoldenFile)]


AREAS: tuple[Area, ...] = get_args(Area)


def _up_to(most: int) -> BeforeValidator:
    def check(value: Any) -> Any:
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if not (number and 0 <= value <= most and round(value, 2) == value):
            raise ValueError(f"must be a number from 0 to {most}, with two decimals at most")
        return value

    return BeforeValidator(check)


PassScore = Annotated[float, Field(ge=0, le=1), _up_to(1)]
FailureRate = Annotated[float, Field(ge=0, le=100), _up_to(100)]


class MetricEntry(Settings):
    """What every metric takes. The keys of its own type are checked by that type's class."""

    model_config = ConfigDict(extra="allow")

    type: str
    enabled: bool = True
    golden: Golden | None = None
    """By default, the suite's."""
    repeats: Repeats | None = None
    """By default, the suite's."""
    stage: Stage | None = None
    direction: Direction | None = None
    area: Area | None = None
    """Gives the metric a release gate check."""
    subgroup: Name | None = None
    """In the area `module`, one of the workflow's modules."""
    task: Name | None = None
    """The metrics of one task share a golden set."""
    pass_score: PassScore | None = None
    """An item fails below this score; above it, where lower is better. By default 0.5."""
    failure_rate: FailureRate | None = None
    """The percentage of items that may fail. By default, the area's."""

    @model_validator(mode="after")
    def _has_its_area(self) -> Self:
        if (self.subgroup or self.task) and not self.area:
            raise BadSetting(f"needs an area: {', '.join(AREAS)}", "subgroup" if self.subgroup else "task")
        return self


class AreaSettings(Settings):
    failure_rate: FailureRate | None = None
    """For the area's metrics that have none of their own."""
    subgroups: list[Name] = Field(default_factory=list)
    """Needed only for their order, and for those that have no task yet."""


class Suite(Settings):
    description: str = ""
    group: Name = DEFAULT_GROUP
    enabled: bool = True
    golden: Golden | None = None
    repeats: Repeats = 1
    """How often each item is asked. Its scores are averaged."""
    latency_concurrency: Concurrency = 4
    """Calls at once while a latency metric is enabled."""
    areas: dict[Area, AreaSettings] = Field(default_factory=dict)
    metrics: dict[Name, MetricEntry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _every_metric_has_items(self) -> Self:
        tasks: dict[tuple[str | None, ...], str] = {}
        for name, metric in self.metrics.items():
            if not (metric.golden or self.golden):
                raise BadSetting("has no golden set: name one here or on the suite", "metrics", name)
            first = tasks.setdefault((metric.area, metric.subgroup, metric.task), name)
            if metric.task and self.golden_of(first) != self.golden_of(name):
                raise BadSetting(f"is in the same task as '{first}', and so needs the same golden set", "metrics", name)
        return self

    def evaluators(self) -> set[str]:
        return {str(name) for metric in self.metrics.values() if (name := (metric.model_extra or {}).get("evaluator"))}

    def golden_files(self) -> dict[str, GoldenFile]:
        """The golden set of each enabled metric."""
        return {name: self.golden_of(name) for name, metric in self.metrics.items() if metric.enabled}

    def golden_of(self, metric: str) -> GoldenFile:
        file = self.metrics[metric].golden or self.golden
        assert file
        return file


class Evaluator(Settings):
    """A judge prompt template."""

    description: str = Field(default="", max_length=1024)
    group: Name = DEFAULT_GROUP
    prompt: str = Field(max_length=100_000)
    """With variables such as {{question}}, {{output}}, {{expected}} and {{contexts}}."""
    reasoning_prompt: str = Field(default="One sentence that explains the score.", max_length=1024)
    score_prompt: str = Field(default="A number from 0 to 1.", max_length=1024)
    judge: str | None = None
    direction: Direction = "higher"
    stage: Stage = "generation"

    @model_validator(mode="after")
    def _shows_the_judge_something(self) -> Self:
        if not PLACEHOLDER.search(self.prompt):
            raise BadSetting("has no variable such as {{output}}, so the judge would see nothing to score", "prompt")
        return self

"""Settings of what is measured: golden sets, metrics, evaluators and suites."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from .errors import BadSetting
from .fields import DEFAULT_GROUP, PLACEHOLDER, Concurrency, Name, Percent, Repeats, Settings, Share, shorthand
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


def _two_decimals(value: float) -> float:
    if round(value, 2) != value:
        raise ValueError("takes two decimals at most")
    return value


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
    subgroup: str | None = None
    task: str | None = None
    pass_score: Annotated[Share, AfterValidator(_two_decimals)] | None = None
    failure_rate: Annotated[Percent, AfterValidator(_two_decimals)] | None = None


class Suite(Settings):
    description: str = ""
    group: Name = DEFAULT_GROUP
    enabled: bool = True
    golden: Golden | None = None
    repeats: Repeats = 1
    """How often each item is asked. Its scores are averaged."""
    latency_concurrency: Concurrency = 4
    """Calls at once while a latency metric is enabled."""
    metrics: dict[Name, MetricEntry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _every_metric_has_items(self) -> Self:
        for name, metric in self.metrics.items():
            if not (metric.golden or self.golden):
                raise BadSetting("has no golden set: name one here or on the suite", "metrics", name)
        return self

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

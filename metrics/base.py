"""What every metric is. Plug-ins subclass `Metric` as the built-in ones do."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..models.connections import Judge, Workflow
from ..models.fields import Settings
from ..models.items import Answer, Item, Score
from ..models.results import Direction, Stage, Usage
from ..models.suites import Evaluator, MetricEntry

if TYPE_CHECKING:
    from ..clients.judge import JudgeClient

NO_EXPECTED = "the item has no expected answer"
NO_CONTEXTS = "the workflow's reply has no contexts"


@dataclass(frozen=True)
class Library:
    """What a metric's settings may point to."""

    folder: Path
    judges: Mapping[str, Judge]
    evaluators: Mapping[str, Evaluator]


@dataclass(slots=True)
class Sample:
    """One answer to score."""

    item: Item
    answer: Answer
    repeat: int
    judge: Callable[[str], "JudgeClient"]
    usage: Usage = field(default_factory=Usage)


class Metric(Settings):
    """Its fields are its settings. `score` returns a Score, or raises Unscorable with the cause."""

    keys_beside = frozenset(MetricEntry.model_fields)

    code_version: ClassVar[int] = 1
    """Raise it when, and only when, the same input gets another score."""
    limits: ClassVar[tuple[str, ...]] = ()
    """Settings that do not affect a score."""
    needs_expected: ClassVar[bool] = False
    needs_contexts: ClassVar[bool] = False
    measures_time: ClassVar[bool] = False
    from_0_to_1: ClassVar[bool] = False
    """Known limits tighten intervals, and let --fail-fast see that a mean is out of reach."""
    most_seconds: ClassVar[float] = 60
    """What a plug-in may take over one answer."""
    _apart: Callable[[Sample], Awaitable[Score]] | None = None

    def prepare(self, library: Library) -> None:
        """Look up what the settings name. Raises BadSetting."""

    def stage(self) -> Stage:
        return "generation"

    def direction(self) -> Direction:
        return "higher"

    def identity(self) -> Any:
        """All that affects a score. Defaults are left out, so that a new setting keeps old baselines."""
        return [self.code_version, self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.limits))]

    def judge_name(self) -> str | None:
        return None

    def variables(self) -> Collection[str]:
        """What a trace must give it."""
        return ["output", *["expected"] * self.needs_expected, *["contexts"] * self.needs_contexts]

    def reads_contexts(self) -> bool:
        return "contexts" in self.variables() or self.stage() == "retrieval"

    def columns(self) -> Collection[str] | None:
        """The golden set's extra columns that it reads; None for any."""
        return ()

    def misfit(self, workflow: Workflow) -> str | None:
        """Why it can never score this workflow's replies."""
        from ..clients.workflow_request import reports_contexts

        if self.needs_contexts and not reports_contexts(workflow):
            return "it needs retrieved contexts, and the workflow has no contexts path"
        return None

    def lacks(self, item: Item) -> str | None:
        """Why it cannot score this item, known before any call is made."""
        return NO_EXPECTED if self.needs_expected and not item.answer else None

    def prompt_size(self, item: Item) -> int:
        """About how many tokens scoring this item sends to a judge."""
        return 0

    async def score(self, sample: Sample) -> Score:
        raise NotImplementedError

    def score_safely(self, sample: Sample) -> Awaitable[Score]:
        """`score`, which for a plug-in runs in a process of its own."""
        apart = (self.__pydantic_private__ or {}).get("_apart")  # Pydantic's own way to it is slow.
        return apart(sample) if apart else self.score(sample)


class Bounded(Metric):
    from_0_to_1: ClassVar[bool] = True

"""What a run copies when it starts, so that later edits never change it."""

from typing import Any

from pydantic import JsonValue

from .connections import LIMITS, Judge, Workflow
from .fields import Settings, is_secret_name
from .policies import Policy
from .results import Direction, Stage
from .suites import Area, Evaluator
from .text import digest


class Gate(Settings):
    area: Area | None
    pass_score: float
    failure_rate: float
    subgroup: str | None = None
    task: str | None = None


class MetricPlan(Settings):
    type: str
    settings: dict[str, JsonValue]
    version: str
    golden_path: str
    golden_version: str
    items: int
    repeats: int
    stage: Stage
    direction: Direction
    from_0_to_1: bool
    gate: Gate | None
    columns: list[str] | None
    """The extra columns, and `id`, that reach the workflow or this metric; None for all."""
    reads_contexts: bool = True


class Plan(Settings):
    policy: Policy
    workflow: Workflow
    judges: dict[str, Judge]
    evaluators: dict[str, Evaluator]
    metrics: dict[str, MetricPlan]
    disabled: list[str]
    fixed_concurrency: int | None
    """Set when the run measures latency."""
    destination: str
    """A hash of where the workflow's settings point once their references are filled in."""

    def reading(self, metric: str) -> str:
        """A hash of which parts of a reply the metric scores."""
        workflow, stream = self.workflow, self.workflow.stream
        documents = [workflow.contexts, workflow.sources] if self.metrics[metric].reads_contexts else []
        return digest(
            [workflow.preset, (stream and stream.text) or workflow.answer, stream and stream.event, documents]
        )

    def fingerprint(self) -> str:
        """Equal for two plans when the results of one may go on under the other: keys and limits may differ."""
        left_out: dict[str, Any] = {
            "policy": {"connected", "triggers", "alerts", "scoring_timeout", "rollout_timeout"},
            "workflow": dict.fromkeys(
                (*LIMITS, "group", "github", "environment", "kind", "modules", "traces", "auto_eval", "ground_truth"),
                True,
            )
            | {"headers": set(filter(is_secret_name, self.workflow.headers))},
            "judges": True,  # What matters of these two is in each metric's version.
            "evaluators": True,
            "disabled": True,
        }
        return digest(self.model_dump(mode="json", exclude=left_out))

"""All settings together, as `qualgate.yaml` and the database hold them."""

from collections.abc import Collection, Iterator
from typing import Annotated

from pydantic import Field

from .connections import Judge, Workflow
from .errors import BadSetting
from .fields import Name, Settings
from .monitoring import Channel, Rule
from .policies import Policy
from .suites import Evaluator, Suite
from .text import suggestion


class Config(Settings):
    """Qualgate's settings."""

    workflows: dict[Name, Workflow] = Field(default_factory=dict)
    judges: dict[Name, Judge] = Field(default_factory=dict)
    evaluators: dict[Name, Evaluator] = Field(default_factory=dict)
    channels: dict[Name, Channel] = Field(default_factory=dict)
    suites: dict[Name, Suite] = Field(default_factory=dict)
    policies: dict[Name, Policy] = Field(default_factory=dict)
    rules: dict[Annotated[str, Field(pattern=r"^[a-z0-9_]{1,64}$")], Rule] = Field(default_factory=dict)

    def broken_links(self) -> Iterator[BadSetting]:
        """Every name that points at nothing."""
        for name, policy in self.policies.items():
            place = ("policies", name)
            yield from missing("workflow", policy.workflow, self.workflows, *place, "workflow")
            yield from missing("suite", policy.suite, self.suites, *place, "suite")
            for index, channel in enumerate(policy.alerts.channels):
                yield from missing("channel", channel, self.channels, *place, "alerts", "channels", index)
            if (workflow := self.workflows.get(policy.workflow)) and not workflow.url:
                yield BadSetting(f"workflow '{policy.workflow}' has no url to call", *place, "workflow")
            if suite := self.suites.get(policy.suite):
                for index, criterion in enumerate(policy.criteria):
                    at = (*place, "criteria", index, "metric")
                    yield from missing("metric", criterion.metric, suite.metrics, *at)
                    metric = suite.metrics.get(criterion.metric)
                    if metric and not metric.enabled and suite.golden_files():
                        yield BadSetting(f"metric '{criterion.metric}' is disabled: enable it, or drop this", *at)
        for name, evaluator in self.evaluators.items():
            yield from missing("judge", evaluator.judge, self.judges, "evaluators", name, "judge")
        for name, rule in self.rules.items():
            yield from missing("workflow", rule.workflow, self.workflows, "rules", name, "workflow")
            yield from missing("judge", rule.judge, self.judges, "rules", name, "judge")

    def not_acted_on(self) -> list[str]:
        """The settings in use that this version stores without effect."""
        policies, workflows = self.policies.values(), self.workflows.values()
        used = {
            "channels (no alert is sent)": self.channels,
            "cron and change triggers": any(p.triggers.cron or p.triggers.change for p in policies),
            "confidence (the threshold alone decides)": any(c.confidence for p in policies for c in p.criteria),
            "rules": self.rules,
            "auto_eval": any(w.auto_eval for w in workflows),
            "ground_truth": any(w.ground_truth for w in workflows),
        }
        return [name for name, in_use in used.items() if in_use]


def missing(kind: str, name: str | None, known: Collection[str], *place: str | int) -> Iterator[BadSetting]:
    if name is not None and name not in known:
        yield BadSetting(f"there is no {kind} '{name}'. {suggestion(name, known)}", *place)

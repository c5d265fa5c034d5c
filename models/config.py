"""All settings together, as `qualgate.yaml` and the database hold them."""

from collections.abc import Collection, Iterator, Mapping

from pydantic import Field

from .access import Group, Provider
from .channels import Channel
from .connections import Judge, Workflow
from .errors import BadSetting
from .fields import DEFAULT_GROUP, Name, Settings
from .monitoring import Rule, ScoreName
from .policies import Policy
from .suites import Evaluator, Suite
from .text import suggestion


class Config(Settings):
    """Qualgate's settings."""

    groups: dict[Name, Group] = Field(default_factory=dict)
    providers: dict[Name, Provider] = Field(default_factory=dict)
    workflows: dict[Name, Workflow] = Field(default_factory=dict)
    judges: dict[Name, Judge] = Field(default_factory=dict)
    evaluators: dict[Name, Evaluator] = Field(default_factory=dict)
    channels: dict[Name, Channel] = Field(default_factory=dict)
    suites: dict[Name, Suite] = Field(default_factory=dict)
    policies: dict[Name, Policy] = Field(default_factory=dict)
    rules: dict[ScoreName, Rule] = Field(default_factory=dict)

    def group_names(self) -> set[str]:
        return {DEFAULT_GROUP, *self.groups}

    def owner(self, kind: str, name: str) -> str | None:
        """The group whose members see an entry. Judges, channels and groups belong to the whole site."""
        entry = getattr(self, kind)[name]
        if isinstance(entry, Policy):
            return self.suites[entry.suite].group
        return self.workflows[entry.workflow].group if isinstance(entry, Rule) else getattr(entry, "group", None)

    def broken_links(self) -> Iterator[BadSetting]:
        """Every name that points at nothing."""
        groups = self.group_names()
        for kind in ("workflows", "suites", "evaluators"):
            for name, entry in getattr(self, kind).items():
                yield from missing("group", entry.group, groups, kind, name, "group")
        for name, policy in self.policies.items():
            place = ("policies", name)
            yield from missing("workflow", policy.workflow, self.workflows, *place, "workflow")
            yield from missing("suite", policy.suite, self.suites, *place, "suite")
            for index, channel in enumerate(policy.alerts.channels):
                yield from missing("channel", channel, self.channels, *place, "alerts", "channels", index)
            if (workflow := self.workflows.get(policy.workflow)) and not workflow.url:
                yield BadSetting(f"workflow '{policy.workflow}' has no url to call", *place, "workflow")
            if workflow and policy.triggers.change and not (workflow.revision and workflow.revision.definition):
                message = f"workflow '{policy.workflow}' needs a revision probe with a definition to watch"
                yield BadSetting(message, *place, "triggers", "change")
            if suite := self.suites.get(policy.suite):
                modules = {entry.subgroup for entry in suite.metrics.values() if entry.area == "module"}
                for module in sorted(filter(None, modules)) if workflow and workflow.modules else ():
                    kind = f"module of the workflow '{policy.workflow}' called"
                    yield from missing(kind, module, workflow.modules if workflow else (), *place, "suite")
                for index, criterion in enumerate(policy.criteria):
                    at = (*place, "criteria", index, "metric")
                    yield from missing("metric", criterion.metric, suite.metrics, *at)
                    metric = suite.metrics.get(criterion.metric)
                    if metric and not metric.enabled and suite.golden_files():
                        yield BadSetting(f"metric '{criterion.metric}' is disabled: enable it, or drop this", *at)
        for name, evaluator in self.evaluators.items():
            yield from missing("judge", evaluator.judge, self.judges, "evaluators", name, "judge")
        yield from self._broken_rules()

    def _broken_rules(self) -> Iterator[BadSetting]:
        for name, workflow in self.workflows.items():
            if workflow.auto_eval:
                yield from missing(
                    "judge", workflow.auto_eval.judge, self.judges, "workflows", name, "auto_eval", "judge"
                )
        taken: dict[tuple[str, str], str] = {}
        for key, rule in self.all_rules().items():
            place = ("rules", key)
            yield from missing("workflow", rule.workflow, self.workflows, *place, "workflow")
            yield from missing("judge", rule.judge if key in self.rules else None, self.judges, *place, "judge")
            for index, each in enumerate(rule.filters):
                if problem := each.never_matches():
                    yield BadSetting(problem, *place, "filters", index, "value")
            for channel in rule.alert.channels if rule.alert else ():
                yield from missing("channel", channel, self.channels, *place, "alert", "channels")
            if (first := taken.setdefault((rule.workflow, rule.name or key), key)) != key:
                yield BadSetting(f"has the same score name as the rule '{first}' of its workflow", *place)

    def all_rules(self) -> dict[str, Rule]:
        """With those that `auto_eval` makes, whose keys hold a colon."""
        automatic = {
            f"{name}:{kind}": Rule(workflow=name, name=kind, evaluator=kind, judge=auto.judge, sampling=auto.sampling)
            for name, workflow in self.workflows.items()
            if (auto := workflow.auto_eval)
            for kind in auto.types
        }
        return automatic | self.rules


def default_judge(judges: Mapping[str, Judge]) -> str | None:
    chosen = [name for name, judge in judges.items() if judge.default or len(judges) == 1]
    return chosen[0] if len(chosen) == 1 else None


def missing(kind: str, name: str | None, known: Collection[str], *place: str | int) -> Iterator[BadSetting]:
    if name is not None and name not in known:
        yield BadSetting(f"there is no {kind} '{name}'. {suggestion(name, known)}", *place)

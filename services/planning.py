"""From settings to the plan of one run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from pydantic import ValidationError

from ..clients.http import parse_url
from ..clients.references import resolve, unset_references
from ..clients.templates import text_template
from ..clients.workflow_request import CONVERSATION_VARIABLES, request_variables
from ..decisions.checks import gate_for
from ..metrics.base import Library, Metric
from ..metrics.registry import BUILT_IN, build_metric
from ..models.config import Config
from ..models.connections import Connection, Judge, Workflow
from ..models.errors import BadInput, BadSetting, NotFound, Refused
from ..models.items import OWN_COLUMNS
from ..models.plan import MetricPlan, Plan
from ..models.policies import Policy
from ..models.suites import Suite
from ..models.text import short_digest, suggestion
from .golden_sets import GoldenShape, stored_shape
from .project import Project
from .settings import stored_settings
from .site import Site


@dataclass(frozen=True)
class Draft:
    """A policy that can be run. It needs no environment variable until it becomes a plan."""

    config: Config
    policy: Policy
    metrics: dict[str, Metric]
    golden: Mapping[str, GoldenShape]

    @property
    def workflow(self) -> Workflow:
        return self.config.workflows[self.policy.workflow]

    @property
    def suite(self) -> Suite:
        return self.config.suites[self.policy.suite]

    @property
    def judges(self) -> dict[str, Judge]:
        return {name: self.config.judges[name] for metric in self.metrics.values() if (name := metric.judge_name())}

    def repeats(self, metric: str) -> int:
        return self.suite.metrics[metric].repeats or self.suite.repeats

    def require_environment(self, with_workflow: bool = True) -> None:
        for name, judge in self.judges.items():
            require_environment(f"judge '{name}'", judge, judge.base_url)
        if with_workflow:
            require_environment(f"workflow '{self.policy.workflow}'", self.workflow, self.workflow.url or "")

    def plan(self, with_workflow: bool = True) -> Plan:
        self.require_environment(with_workflow)
        timed = any(metric.measures_time for metric in self.metrics.values())
        fixed = min(self.suite.latency_concurrency, self.workflow.concurrency or 1000) if timed else None
        used = {getattr(metric, "evaluator", None) for metric in self.metrics.values()}
        return Plan(
            policy=self.policy,
            workflow=self.workflow,
            judges=self.judges,
            evaluators={name: evaluator for name, evaluator in self.config.evaluators.items() if name in used},
            metrics={name: self._metric_plan(name, fixed) for name in self.metrics},
            disabled=[name for name, entry in self.suite.metrics.items() if not entry.enabled],
            fixed_concurrency=fixed,
            destination=short_digest(resolve(self.workflow.url or "")) if with_workflow else "",
        )

    def _metric_plan(self, name: str, fixed_concurrency: int | None) -> MetricPlan:
        metric, entry, golden = self.metrics[name], self.suite.metrics[name], self.golden[name]
        read = metric.columns()
        sent = request_variables(self.workflow) - CONVERSATION_VARIABLES
        return MetricPlan(
            type=entry.type,
            settings=entry.model_extra or {},
            version=version_of(entry.type, metric, fixed_concurrency),
            golden_path=self.suite.golden_files()[name].path,
            golden_version=golden.version,
            items=golden.size,
            repeats=self.repeats(name),
            stage=entry.stage or metric.stage(),
            direction=entry.direction or metric.direction(),
            from_0_to_1=metric.from_0_to_1,
            gate=gate_for(self.suite, name),
            columns=None if read is None else sorted({*read, *sent} - (set(OWN_COLUMNS) - {"id"})),
            reads_contexts=entry.type not in BUILT_IN or metric.reads_contexts(),
        )


def version_of(kind: str, metric: Metric, fixed_concurrency: int | None = None) -> str:
    return short_digest([kind, metric.identity(), fixed_concurrency if metric.measures_time else None])


def require_environment(label: str, settings: Connection, url: str) -> None:
    if unset := unset_references(settings):
        raise Refused(f"The {label} needs the environment variable {' and '.join(unset)}, which is not set.")
    try:
        parse_url(text_template(url, resolve)(lambda _: ""))
    except BadInput as error:
        raise Refused(f"The {label} cannot be called: {error}. It is {url}") from None


def draft_from_file(project: Project, name: str, folder: Path) -> Draft:
    policy = _policy(project.config, name)
    golden = {metric: GoldenShape.of(each) for metric, each in project.golden_of(policy.suite).items()}
    return _draft(project.config, policy, golden, folder)


def draft_from_database(site: Site, connection: sa.Connection, name: str) -> Draft:
    stored = stored_settings(connection)
    if name not in stored.config.policies and not site.actor.admin:
        raise NotFound(f"There is no policy '{name}'.")
    policy = _policy(stored.config, name, "" if site.is_local else " `qualgate apply` stores the file's policies.")
    shapes = {metric: stored_shape(connection, v) for metric, v in stored.golden_versions[policy.suite].items()}
    return _draft(stored.config, policy, {metric: shape for metric, shape in shapes.items() if shape}, site.folder)


def _policy(config: Config, name: str, hint: str = "") -> Policy:
    if name not in config.policies:
        raise NotFound(f"There is no policy '{name}'. {suggestion(name, config.policies)}{hint}")
    return config.policies[name]


def _draft(config: Config, policy: Policy, golden: Mapping[str, GoldenShape], folder: Path) -> Draft:
    suite, workflow = config.suites[policy.suite], config.workflows[policy.workflow]
    if not suite.enabled:
        raise Refused(f"The suite '{policy.suite}' is disabled.")
    if not (files := suite.golden_files()):
        raise Refused(f"The suite '{policy.suite}' has no enabled metric.")
    if not request_variables(workflow):
        raise Refused(
            f"The workflow '{policy.workflow}' would never get the question. Put {{{{question}}}} in its request."
        )
    library, metrics = Library(folder, config.judges, config.evaluators), {}
    for name, file in files.items():
        entry = suite.metrics[name]
        try:
            metrics[name] = metric = build_metric(entry.type, entry.model_extra or {}, library)
        except (BadSetting, ValidationError) as error:
            raise Refused(f"The metric '{name}' cannot be used: {error}") from None
        if name not in golden:
            raise Refused(f"The golden set of '{name}' is not stored. Upload it: `qualgate suites upload`, or the API.")
        if problem := metric.misfit(workflow):
            raise Refused(f"The metric '{name}' cannot score the workflow '{policy.workflow}': {problem}.")
        _require_columns(f"The metric '{name}'", set(metric.columns() or ()), golden[name], file.path)
        sent = request_variables(workflow)
        _require_columns(f"The workflow '{policy.workflow}'", sent - CONVERSATION_VARIABLES, golden[name], file.path)
        for hidden in sent & CONVERSATION_VARIABLES & set(golden[name].columns):
            raise Refused(f"{{{{{hidden}}}}} is Qualgate's own, and would hide that column of {file.path}. Rename it.")
    return Draft(config, policy, metrics, golden)


def _require_columns(user: str, names: set[str], golden: GoldenShape, path: str) -> None:
    for name in sorted(names - set(golden.columns)):
        raise Refused(f"{user} uses {{{{{name}}}}}, and {path} has no such column. {suggestion(name, golden.columns)}")


def for_rescore(today: Plan, source: Plan) -> Plan:
    """Today's metrics, on the items and repeats that the source run asked."""
    by_path = {metric.golden_path: metric for metric in source.metrics.values()}
    only = next(iter(by_path.values())) if len(by_path) == 1 else None
    metrics = {}
    for name, metric in today.metrics.items():
        asked = source.metrics.get(name) or by_path.get(metric.golden_path) or only
        if asked is None:
            raise Refused(f"That run did not ask the golden set of '{name}'. Make a new run and accept it instead.")
        then = asked.model_dump(include={"golden_path", "golden_version", "items"})
        metrics[name] = metric.model_copy(update=then | {"repeats": min(metric.repeats, asked.repeats)})
    return today.model_copy(update={"workflow": source.workflow, "destination": source.destination, "metrics": metrics})

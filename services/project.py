"""`qualgate.yaml` and the files that it names, read and checked. Nothing here touches the database."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..clients.golden import read_golden, require_answers
from ..clients.yaml_file import YamlFile, read_yaml
from ..metrics.base import Library
from ..metrics.registry import build_metric
from ..metrics.rule_inputs import Scoring
from ..models.config import Config
from ..models.errors import BadInput, BadSetting
from ..models.items import GoldenSet
from ..models.problems import describe, first_few, problems_of
from ..models.suites import Evaluator, GoldenFile


@dataclass(frozen=True)
class Project:
    config: Config
    golden_sets: dict[GoldenFile, GoldenSet]

    def golden_of(self, suite: str) -> dict[str, GoldenSet]:
        """By metric."""
        files = self.config.suites[suite].golden_files()
        return {metric: self.golden_sets[file] for metric, file in files.items() if file in self.golden_sets}


def load_project(path: Path) -> Project:
    if not path.exists():
        raise BadInput(f"{path}: there is no such file. `qualgate init` writes one, and --config names another")
    file = read_yaml(path)
    if not file.data or not isinstance(file.data, dict):
        raise BadInput(f"{path}:1: holds no settings. It takes sections such as workflows, suites and policies")
    try:
        config = Config.model_validate(_with_evaluator_files(file))
    except ValidationError as error:
        raise _refusal(file, list(problems_of(error.errors()))) from None
    if problems := list(problems_in(config, path.parent)):
        raise _refusal(file, problems)
    golden_sets: dict[GoldenFile, GoldenSet] = {}
    for name, suite in config.suites.items():
        for metric, golden in suite.golden_files().items() if suite.enabled else ():
            if golden not in golden_sets:
                if not (path.parent / golden.path).is_file():
                    place = ("suites", name, *(("metrics", metric) if suite.metrics[metric].golden else ()), "golden")
                    raise _refusal(file, [BadSetting(f"there is no file {path.parent / golden.path}", *place)])
                golden_sets[golden] = read_golden(path.parent, golden)
    for truth in filter(None, (workflow.ground_truth for workflow in config.workflows.values())):
        golden_sets[truth] = require_answers(golden_sets.get(truth) or read_golden(path.parent, truth), truth.path)
    return Project(config, golden_sets)


def problems_in(config: Config, folder: Path) -> Iterator[BadSetting]:
    """What is wrong between entries, or in a metric's own settings."""
    yield from config.broken_links()
    library = Library(folder, config.judges, config.evaluators)
    for suite_name, suite in config.suites.items():
        for name, entry in suite.metrics.items():
            place = ("suites", suite_name, "metrics", name)
            try:
                build_metric(entry.type, entry.model_extra or {}, library)
            except ValidationError as error:
                yield from problems_of(error.errors(), place)
            except BadSetting as problem:
                yield BadSetting(str(problem), *place, *problem.place)
    for key, rule in config.rules.items():
        try:
            lower = Scoring(key, rule, library).metric.direction() == "lower"
            if lower and rule.alert and "op" not in rule.alert.model_fields_set:
                raise BadSetting("must be set to lte (≤) or lt (<) where lower is better", "alert", "op")
        except ValidationError as error:
            yield from problems_of(error.errors(), ("rules", key, "metric"))
        except BadSetting as problem:
            yield BadSetting(str(problem), "rules", key, *problem.place)


def _with_evaluator_files(file: YamlFile) -> dict[str, Any]:
    """An evaluator may be given as the path of a YAML file that holds it."""
    if not isinstance(evaluators := file.data.get("evaluators"), dict):
        return file.data
    read = {}
    for name, value in evaluators.items():
        if isinstance(value, str):
            if not value.lower().endswith((".yaml", ".yml")):
                message = "must be a mapping with a prompt, or the path of a YAML file that holds one"
                raise _refusal(file, [BadSetting(message, "evaluators", name)])
            own = read_yaml(file.path.parent / value)
            try:
                read[name] = Evaluator.model_validate(own.data).written()
            except ValidationError as error:
                raise _refusal(own, list(problems_of(error.errors()))) from None
    return file.data | {"evaluators": evaluators | read}


def _refusal(file: YamlFile, problems: list[BadSetting]) -> BadInput:
    return BadInput(first_few([f"{file.at(each.place)}: {describe(each)}" for each in problems]))

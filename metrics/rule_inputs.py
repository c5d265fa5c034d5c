"""From an observation to the values that a rule's metric needs, and from those to a sample."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..clients.json_paths import path
from ..decisions.selecting import dig
from ..decisions.trace_text import answer_in, documents_in, is_empty, question_in
from ..models.errors import BadSetting, Unscorable
from ..models.items import Answer, Document, Item
from ..models.monitoring import Origin, Rule
from ..models.text import as_text, column_name, short_digest, suggestion
from ..models.traces import Observation, Trace
from .base import Library, Metric
from .evaluators import MEANINGS
from .registry import build_metric

ENDED_IN_ERROR = "It ended in an error, and so has no answer to score."
_STANDARD = {"question": "input", "output": "output", "expected": "ground_truth", "contexts": "contexts"}
_SOURCES = {*_STANDARD.values(), "metadata"}


class _OutOfTime(str):
    """The empty value of a variable whose path was given up."""


class Scoring:
    """A rule with its metric. Previews and scoring both go through this."""

    def __init__(self, key: str, rule: Rule, library: Library) -> None:
        self.key, self.rule, self.name = key, rule, rule.name or key
        self.metric: Metric = build_metric(*rule.metric_settings(), library)
        self.needed = sorted(self.metric.variables())
        self._mapping = {
            MEANINGS.get(name := column_name(given), name): origin for given, origin in rule.mapping.items()
        }
        for name in self._mapping.keys() - {*self.needed, *_STANDARD}:
            raise BadSetting(f"there is no variable '{name}'. {suggestion(name, self.needed)}", "mapping")
        if self.metric.measures_time or (self.metric.stage() == "retrieval" and not self.metric.judge_name()):
            raise BadSetting("needs what only a golden set run has", "metric")
        self.from_truth = [name for name in self.needed if self._source(name) == "ground_truth"]

    @cached_property
    def version(self) -> str:
        return short_digest([self.rule.metric_settings()[0], self.metric.identity()])

    def _source(self, name: str) -> str | None:
        if origin := self._mapping.get(name):
            return origin.source
        return _STANDARD.get(name) or (
            head if (head := name.partition(".")[0]) in _SOURCES and head != name else "metadata"
        )

    def inputs(self, trace: Trace, step: Observation) -> dict[str, Any]:
        """The standard variables are kept even where they are not needed, for whoever reads the score."""
        documents = step.documents if step.type == "RETRIEVER" else trace.whole.documents
        # A user's own files can back an answer, but they say nothing about retrieval.
        uploads = trace.uploads if self.metric.stage() == "generation" else []
        sources = {
            "input": step.input,
            "output": step.output,
            "metadata": trace.whole.metadata | step.metadata,
            "contexts": [each.text for each in documents or ()] + uploads,
            "ground_truth": trace.ground_truth,
        }
        return {name: self._value(name, sources) for name in {*self.needed, *_STANDARD}}

    def with_truth(self, inputs: Mapping[str, Any], truth: dict[str, Any]) -> dict[str, Any]:
        return {**inputs, **{name: self._value(name, {"ground_truth": truth}) for name in self.from_truth}}

    def _value(self, name: str, sources: Mapping[str, Any]) -> Any:
        origin: Origin | None = self._mapping.get(name)
        if origin and origin.text:
            return origin.text
        source = self._source(name) or ""
        value = sources[source]
        if origin and origin.path:
            try:
                found = path(origin.path).find(value) or []
            except Unscorable:
                return _OutOfTime()
            value = found[0] if len(found) == 1 else found
        elif not origin and name not in _STANDARD:
            value = dig(value, name.removeprefix(f"{source}."))
        elif source in ("input", "output", "ground_truth"):
            value = (
                question_in(value)
                if source == "input"
                else answer_in(value)
                if source == "output"
                else value and value["answer"]
            )
        if name == "contexts":
            return [each.text for each in documents_in(value) or ()]
        return None if is_empty(value) else as_text(value)

    def failure_in(self, step: Observation) -> str | None:
        """What a failed call left behind is no answer, unless the rule's filters ask for that level."""
        asked = any(each.field == "level" for each in self.rule.filters)
        if step.level == "ERROR" and not asked and any(self._source(name) == "output" for name in self.needed):
            return ENDED_IN_ERROR
        return None

    def differs(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
        """In what the metric reads. Ground truth that was looked up is not in the trace."""
        return any(old.get(name) != new[name] for name in self.needed if new[name] or name not in self.from_truth)

    def lacking(self, inputs: Mapping[str, Any], can_look_up: bool = False) -> str | None:
        """Why it is skipped. Nothing is ever scored with an empty variable."""
        for name in self.needed:
            if isinstance(inputs.get(name), _OutOfTime):
                return f"The path of the variable {{{{{name}}}}} ran out of time. Simplify it."
            if not inputs.get(name) and not (can_look_up and name in self.from_truth and inputs.get("question")):
                if name in self.from_truth:
                    return f"The trace has no ground truth for {{{{{name}}}}}."
                origin = self._mapping.get(name)
                where = f"{origin.path} of the trace's" if origin and origin.path else "the trace's"
                return f"The variable {{{{{name}}}}} resolves to nothing in {where} {self._source(name)}."
        return None


def sample_of(inputs: Mapping[str, Any]) -> tuple[Item, Answer]:
    columns = {name: value for name, value in inputs.items() if name not in _STANDARD and value}
    item = Item(inputs.get("question") or "", inputs.get("expected") or "", columns.get("id", ""), columns=columns)
    item.source, item.contexts = (
        [columns[name]] if name in columns else [] for name in ("source", "expected_contexts")
    )
    return item, Answer(inputs.get("output") or "", [Document(text) for text in inputs.get("contexts") or ()])

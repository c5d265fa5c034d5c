"""Metric types by name. Built-in ones are entry points too, and are loaded only when used."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ..models.errors import BadSetting
from ..models.text import suggestion
from .base import Library, Metric

GROUP = "qualgate.metrics"
BUILT_IN = {
    name: EntryPoint(name, f"{__package__}.{target}", GROUP)
    for name, target in {
        "exact_match": "text:ExactMatch",
        "contains": "text:Contains",
        "token_f1": "text:TokenF1",
        "chrf": "text:Chrf",
        "context_overlap": "text:ContextOverlap",
        "regex": "form:Regex",
        "json_schema": "form:JsonSchema",
        "latency": "form:Latency",
        "hit_rate": "retrieval:HitRate",
        "recall": "retrieval:Recall",
        "mrr": "retrieval:Mrr",
        "ndcg": "retrieval:Ndcg",
        "judge": "judged:Judged",
        "embedding_similarity": "judged:EmbeddingSimilarity",
        "python": "python:Python",
    }.items()
}


@cache
def plug_ins() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def metric_class(name: str) -> type[Metric]:
    if (entry := BUILT_IN.get(name) or plug_ins().get(name)) is None:
        raise BadSetting(f"there is no metric type '{name}'. {suggestion(name, [*BUILT_IN, *plug_ins()])}", "type")
    try:
        found = entry.load()
    except Exception as error:
        raise BadSetting(f"cannot load {entry.value}: {error!r}", "type") from None
    if not (isinstance(found, type) and issubclass(found, Metric)):
        raise BadSetting(f"the plug-in '{name}' is no Metric class. For a function: {{type: python, function: {name}}}")
    return found


def build_metric(name: str, settings: Mapping[str, Any], library: Library) -> Metric:
    """Raises BadSetting, or pydantic's ValidationError."""
    if name in BUILT_IN or name not in plug_ins():
        return prepared(name, settings, library)
    from .plug_in_classes import isolated

    return isolated(name, dict(settings), library)


def prepared(name: str, settings: Mapping[str, Any], library: Library) -> Metric:
    metric = metric_class(name).model_validate(dict(settings))
    metric.prepare(library)
    return metric

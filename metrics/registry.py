"""Metric types by name. Built-in ones are entry points too, and are loaded only when used."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NoReturn

from ..models.errors import BadSetting, Unscorable
from ..models.items import Score
from ..models.text import suggestion
from .base import Library, Metric, Sample

GROUP = "qualgate.metrics"
PLUG_IN_PROCESSES = 4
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
    metric = _prepared(name, settings, library)
    if name not in BUILT_IN and not metric.judge_name():  # A judge's client cannot leave this process.
        from .isolation import Isolated

        make = partial(_scorer, name, dict(settings), library)
        metric._apart = Isolated(name, make, PLUG_IN_PROCESSES, metric.most_seconds)
    return metric


def _prepared(name: str, settings: Mapping[str, Any], library: Library) -> Metric:
    metric = metric_class(name).model_validate(dict(settings))
    metric.prepare(library)
    return metric


def _scorer(name: str, settings: Mapping[str, Any], library: Library) -> Callable[[Any], Score]:
    import asyncio

    metric, runner = _prepared(name, settings, library), asyncio.Runner()

    def no_judge(_: str) -> NoReturn:
        raise Unscorable("a plug-in that calls a judge must name it in judge_name()")

    return lambda asked: runner.run(metric.score(Sample(*asked, judge=no_judge)))

"""Another judge or prompt, tried on the labelled answers beside the one in use. Nothing is stored."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from dataclasses import asdict
from typing import Any

from pydantic import ValidationError

from ..clients.judge import JudgeClient
from ..decisions.agreement import obstacle, rivalry
from ..metrics.base import Library, Metric, Sample
from ..metrics.registry import build_metric
from ..models.config import Config
from ..models.errors import BadInput, Halt, Refused
from ..models.fields import Name, Settings
from ..models.problems import problems_of, refusal
from ..models.results import Usage
from .access import require
from .calibrating import figures, labelled_for, scale_of
from .label_subjects import Scored, find_subject
from .planning import require_environment
from .scorer import measure
from .settings import stored_settings
from .site import Site

MOST_ANSWERS = 500


class Rival(Settings):
    judge: Name | None = None
    evaluator: Name | None = None
    """What is left out stays as it is."""


def compare_judges(site: Site, name: str, rival: Rival, bar: float | None = None) -> dict[str, Any]:
    """Both are asked afresh, so that labels of an earlier version count too."""
    if not (changes := rival.model_dump(exclude_none=True)):
        raise BadInput("Name another judge, another evaluator, or both.")
    with site.reading() as connection:
        config, parts = stored_settings(connection).config, labelled_for(site, connection, name)
        pass_score, direction = scale_of(connection, name, parts)
        pass_score = pass_score if bar is None else bar
        require(site, connection, "read", "evaluators", rival.evaluator or "")
        for key in parts:
            find_subject(site, connection, key, "write")
    work = []
    for part in (part for part in parts.values() if part.answers):
        kind, settings = part.subject.metric
        own = _metric(site, config, kind, settings)
        other = _metric(site, config, "judge", (settings if kind == "judge" else {}) | changes)
        if other.direction() != direction:
            raise BadInput(
                "For one of the two higher is better, and for the other lower, so they cannot share a pass score."
            )
        work += [(each, good, own, other) for each, good in part.answers]
    work = sorted(work, key=lambda each: each[0].answer_key)[:MOST_ANSWERS]
    if problem := obstacle([(0, good) for _, good, *_ in work]):
        raise Refused(problem)
    ends, usages = asyncio.run(_score_both(config, [(each, metrics) for each, _, *metrics in work]))
    both = [
        (own[1], other[1], good)
        for (own, other), (_, good, *_) in zip(ends, work, strict=True)
        if None not in (own[1], other[1])
    ]
    if len(both) < 0.9 * len(work):
        cause = next(end[2] for pair in ends for end in pair if end[1] is None)
        raise Refused(f"Only {len(both):,} of the {len(work):,} labelled answers were scored by both: {cause}")
    first, second = ([(row[side], row[2]) for row in both] for side in (0, 1))
    current, other = (
        figures(pairs, pass_score, direction) | {"usage": asdict(usage)}
        for pairs, usage in zip((first, second), usages, strict=True)
    )
    return current | {"unscored": len(work) - len(both), "rival": other | rivalry(first, second, pass_score, direction)}


def _metric(site: Site, config: Config, kind: str, settings: dict[str, Any]) -> Metric:
    try:
        return build_metric(kind, settings, Library(site.folder, config.judges, config.evaluators))
    except ValidationError as error:
        raise refusal(problems_of(error.errors())) from None


async def _score_both(config: Config, work: list[tuple[Scored, list[Metric]]]) -> tuple[list[Any], tuple[Usage, Usage]]:
    usages, judges = (Usage(), Usage()), {}

    async def score(scored: Scored, metric: Metric, usage: Usage) -> Any:
        try:
            lack = metric.lacks(scored.item)
            return (
                (None, None, lack)
                if lack
                else await measure(metric, Sample(scored.item, scored.answer, 0, judges.__getitem__, usage))
            )
        except Halt as halt:
            return None, None, str(halt)

    async with AsyncExitStack() as exits:
        for name in {name for _, metrics in work for metric in metrics if (name := metric.judge_name())}:
            require_environment(f"judge '{name}'", config.judges[name], config.judges[name].base_url)
            judges[name] = JudgeClient(name, config.judges[name])
            await exits.enter_async_context(aclosing(judges[name].remote))
        pairs = (asyncio.gather(*map(score, [scored] * 2, metrics, usages)) for scored, metrics in work)
        return await asyncio.gather(*pairs), usages

"""Before a run uses the cache, it asks each judge again about answers that it has scored."""

import asyncio
import random
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from ..clients.judge import JudgeClient
from ..decisions.drift import differs, first_look, has_moved
from ..metrics.base import Sample
from ..models.results import Status, Usage
from ..models.tables import judge_cache, means, scores
from .history import Run, find_run
from .ownership import update_run
from .results import Result, results_among
from .scorer import Started, measure
from .site import Site

MOST_ASKED = 200
AT_ONCE = 8
_READ = 2000


@dataclass(frozen=True)
class _Old:
    metric: str
    """Its name in this run, and `then` in the earlier one."""
    then: str
    run: Run
    item: str
    score: float
    oddness: float


def _earlier(site: Site, started: Started, judge: str) -> list[_Old]:
    """In random order, from the last run with each metric's version: the policy's own, or else any."""
    found = []
    with site.reading() as connection:
        for name, metric in started.metrics.items():
            latest = (
                means.select()
                .where(means.c.version == started.plan.metrics[name].version)
                .order_by(means.c.run_id.desc())
                .limit(1)
            )
            own = latest.where(means.c.policy == started.run.policy)
            if metric.judge_name() == judge and (
                row := connection.execute(own).first() or connection.execute(latest).first()
            ):
                run = find_run(connection, row.run_id, with_plan=True)
                query = sa.select(scores.c.item, scores.c.value).where(
                    scores.c.run_id == run.id,
                    scores.c.metric == row.metric,
                    scores.c.repeat == 0,
                    scores.c.status == Status.SCORED,
                )
                rows = connection.execute(query.order_by(scores.c.item).limit(_READ))
                found += (_Old(name, row.metric, run, item, score, abs(score - row.mean)) for item, score in rows)
    random.Random(started.run.id).shuffle(found)
    return found


class _Recheck:
    def __init__(self, site: Site, started: Started, judge: JudgeClient, olds: list[_Old]) -> None:
        self._site, self._metrics, self._judge, self._olds = site, started.metrics, judge, olds
        self.usage = Usage()
        self.new: dict[int, float | None] = {}

    def _results(self, indexes: list[int]) -> list[Result]:
        with self._site.reading() as connection:
            olds = (self._olds[index] for index in indexes)
            return [results_among(connection, old.run, old.then, [old.item])[old.item, 0] for old in olds]

    async def _ask(self, indexes: list[int]) -> list[float | None]:
        results = await asyncio.to_thread(self._results, indexes)
        samples = (Sample(each.item, each.answer(), 0, lambda _: self._judge, self.usage) for each in results)
        asked = (
            measure(self._metrics[self._olds[index].metric], sample)
            for index, sample in zip(indexes, samples, strict=True)
        )
        ends = await asyncio.gather(*asked, return_exceptions=True)
        return [None if isinstance(end, BaseException) else end[1] for end in ends]

    async def _differing(self, indexes: list[int]) -> list[tuple[int, float]]:
        missing = [index for index in indexes if index not in self.new]
        self.new |= dict(zip(missing, await self._ask(missing), strict=True))
        return [
            (index, new)
            for index in indexes
            if (new := self.new[index]) is not None and differs(self._olds[index].score, new)
        ]

    async def moved(self, count: int) -> bool | None:
        """None where scores differ again and again, and are too few to tell."""
        if not await self._differing(first_look([old.oddness for old in self._olds], count)):
            return False
        trials, most = [], min(len(self._olds), MOST_ASKED)
        for start in range(0, most, AT_ONCE):
            changed = await self._differing(indexes := list(range(start, min(start + AT_ONCE, most))))
            thirds = await self._ask([index for index, _ in changed])
            trials += [
                (self._olds[index].score, new, third)
                for (index, new), third in zip(changed, thirds, strict=True)
                if third is not None
            ]
            if (decided := has_moved(trials)) is not None or all(self.new[index] is None for index in indexes):
                return bool(decided)
        repeated = any(not differs(new, third) for _, new, third in trials)
        return None if repeated and most < MOST_ASKED else False


async def recheck_judges(site: Site, started: Started, attempt: int) -> list[str]:
    """A judge that has moved loses its cache. Returns those that may have. The run's report gets what was found."""
    found: dict[str, Any] = {}
    moved = []
    for name, judge in started.plan.judges.items() if started.run.use_cache and not started.run.scores_done else ():
        if judge.recheck and judge.cache_days and (olds := await asyncio.to_thread(_earlier, site, started, name)):
            client = JudgeClient(name, judge.model_copy(update={"retries": min(judge.retries, 1)}))
            async with aclosing(client.remote):
                has = await (check := _Recheck(site, started, client, olds)).moved(judge.recheck)
            pairs = [(olds[index].score, new) for index, new in check.new.items() if new is not None]
            counts = {"asked": len(pairs), "differed": sum(differs(*pair) for pair in pairs)}
            found[name] = {"moved": bool(has), "doubted": has is None, **counts, "usage": asdict(check.usage)}
            moved += [client.cache_prefix] * bool(has)
    if found:
        await asyncio.to_thread(_store, site, started.run.id, attempt, found, moved)
    return [name for name, each in found.items() if each["doubted"]]


def _store(site: Site, run_id: int, attempt: int, found: dict[str, Any], moved: list[str]) -> None:
    with site.writing() as connection:
        update_run(connection, run_id, attempt, rechecks=found)
        for prefix in moved:
            connection.execute(judge_cache.delete().where(judge_cache.c.key.startswith(prefix)))

"""A plug-in's metric class scores in processes of its own. Its calls of a judge come back to this one."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from ..models.errors import BadSetting, Unscorable
from ..models.items import Score
from ..models.results import Usage
from ..models.text import digest
from .base import Library, Metric, Sample
from .isolation import Isolated, ask_parent, seconds_to_load
from .loading import loaded_apart
from .registry import prepared

PROCESSES = 4
MOST_JUDGE_CALLS = 100


def isolated(name: str, settings: dict[str, Any], library: Library) -> Metric:
    """It is loaded here only after another process has shown that loading it ends."""
    key, trial = (name, digest(settings), library.folder), partial(_trial, name, settings, library)
    if cause := loaded_apart(key, trial, seconds_to_load(0)):
        raise BadSetting(f"cannot load {name}: {cause}", "type")
    metric = prepared(name, settings, library)
    processes = Isolated(name, partial(_scorer, name, settings, library), PROCESSES, metric.most_seconds)
    metric._apart = partial(_score, processes, metric.judge_name())
    return metric


async def _score(processes: Isolated[Score], judge: str | None, sample: Sample) -> Score:
    loop, calls, wanted = asyncio.get_running_loop(), count(1), True

    async def call_judge(name: str, method: str, *arguments: Any) -> Score | str:
        if name != judge:
            raise Unscorable("a plug-in that calls a judge must name it in judge_name()")
        if next(calls) > MOST_JUDGE_CALLS:
            raise Unscorable(f"the plug-in called its judge more than {MOST_JUDGE_CALLS} times")
        try:
            return await getattr(sample.judge(name), method)(*arguments, sample.usage)
        except Unscorable as error:
            return str(error)

    def answer(asked: Any) -> Score | str:
        if not wanted:
            raise Unscorable("the run has stopped")
        return asyncio.run_coroutine_threadsafe(call_judge(*asked), loop).result()

    try:
        return await processes.score((sample.item, sample.answer, sample.repeat), answer)
    finally:
        wanted = False


def _trial(name: str, settings: dict[str, Any], library: Library) -> Callable[[None], None]:
    with suppress(Exception):  # The parent meets the same one, and has its place in the file.
        prepared(name, settings, library)
    return lambda _: None


def _scorer(name: str, settings: dict[str, Any], library: Library) -> Callable[[Any], Score]:
    metric, runner = prepared(name, settings, library), asyncio.Runner()
    judge: Any = _ParentsJudge
    return lambda asked: runner.run(metric.score(Sample(*asked, judge=judge)))


class _ParentsJudge:
    """Stands for a JudgeClient. The parent counts the usage."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def grade(self, prompt: str, material: Sequence[str], repeat: int, usage: Usage) -> Score:
        return self._ask("grade", prompt, material, repeat)

    async def similarity(self, texts: tuple[str, str], model: str, usage: Usage) -> Score:
        return self._ask("similarity", texts, model)

    def _ask(self, *call: Any) -> Score:
        if isinstance(found := ask_parent((self._name, *call)), str):
            raise Unscorable(found)
        return found

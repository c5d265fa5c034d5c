"""Scoring claimed trace scores, with the metrics and the judge client of golden set runs.

The judge cache is left out: answers seldom repeat, and it would keep what an erasure must remove.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import ValidationError

from ..clients.judge import JudgeClient
from ..clients.references import resolve
from ..decisions.trace_text import truth_in
from ..metrics.base import Sample
from ..metrics.evaluators import Prompt
from ..metrics.lookup import SAME_QUESTION, Register
from ..metrics.rule_inputs import Scoring, sample_of
from ..models.config import default_judge
from ..models.errors import Halt, QualgateError, Unscorable
from ..models.items import Answer, Item
from ..models.results import Status, Usage
from ..models.text import excerpt
from ..models.traces import ScoreStatus
from . import score_queue
from .golden_sets import stored_items
from .listing import Row
from .matching import scorings_of
from .scorer import measure
from .settings import Stored, stored_settings
from .site import Site

BATCH_SIZE = 200
LANES = 2  # So that the judge does not idle at a batch's end.
RENEW_SECONDS = 10


class _Skip(Exception):
    pass


class Drain:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._token = secrets.token_hex(8)
        self._scorings: tuple[Stored | None, dict[str, dict[str, Scoring]]] = None, {}
        self._judges: dict[str, JudgeClient] = {}
        self._registers: dict[str, Register] = {}
        self._preparing, self._looking_up = asyncio.Lock(), asyncio.Lock()
        self.scored = 0

    async def run(self, idle_seconds: float, most_seconds: float, work: Callable[[list[Row]], Awaitable[None]]) -> None:
        """Until nothing has been due for a while. `work` is `self.score`, or something around it."""
        began = busy = time.monotonic()

        async def lane() -> None:
            nonlocal busy
            while time.monotonic() - began < most_seconds:
                if await asyncio.to_thread(score_queue.count_due, self._site, 1):
                    await work(list(await asyncio.to_thread(score_queue.claim, self._site, self._token, BATCH_SIZE)))
                    busy = time.monotonic()
                elif time.monotonic() - busy >= idle_seconds:
                    return
                else:
                    await asyncio.sleep(0.3)

        try:
            await asyncio.gather(*(lane() for _ in range(LANES)))
        finally:
            for judge in self._judges.values():
                await judge.remote.aclose()

    async def score(self, rows: list[Row]) -> None:
        """What has ended is stored as it goes, so that a slow judge's batch is neither lost nor taken by another."""
        stored = await asyncio.to_thread(self._stored)
        open_tasks = {asyncio.create_task(self._one(stored, row)): row for row in rows}
        while open_tasks:
            done, _ = await asyncio.wait(open_tasks, timeout=RENEW_SECONDS)
            results = [(open_tasks.pop(task), *task.result()) for task in done]
            await asyncio.to_thread(score_queue.finish, self._site, self._token, results)
            self.scored += len(results)
            if open_tasks:
                await asyncio.to_thread(
                    score_queue.renew, self._site, self._token, [row.id for row in open_tasks.values()]
                )

    def _stored(self) -> Stored:
        with self._site.reading() as connection:
            return stored_settings(connection)

    async def _scoring(self, stored: Stored, row: Row) -> Scoring:
        async with self._preparing:
            if self._scorings[0] is not stored:
                self._scorings = stored, {}
            if row.workflow not in (known := self._scorings[1]):
                known[row.workflow] = await asyncio.to_thread(scorings_of, self._site, stored.config, row.workflow)
        if (scoring := known[row.workflow].get(row.rule)) is None:
            raise _Skip("The rule was removed before this was scored.")
        if not scoring.rule.active:
            raise _Skip("The rule was switched off before this was scored. A backfill scores it.")
        if scoring.metric.direction() != row.direction:
            raise _Skip("The rule was changed before this was scored. A backfill scores it.")
        return scoring

    def _judge(self, stored: Stored, name: str) -> JudgeClient:
        settings = stored.config.judges[name]
        if (key := f"{name} {settings.model_dump_json()}") not in self._judges:
            self._judges[key] = JudgeClient(name, settings)
        return self._judges[key]

    async def _one(self, stored: Stored, row: Row) -> tuple[dict[str, Any], dict[str, Any]]:
        usage, texts = Usage(), {"inputs": row.inputs, "matched_question": None}
        values: dict[str, Any] = {"status": ScoreStatus.FAILED, "value": None, "version": None, "judge_model": None}
        try:
            scoring = await self._scoring(stored, row)
            if any(not row.inputs.get(name) for name in scoring.from_truth) and row.workflow in stored.truth_versions:
                item = await self._look_up(stored, scoring, row.inputs.get("question") or "", usage)
                truth = {"source": item.source, **item.columns} | (truth_in(item.answer) or {"answer": None})
                texts = {"inputs": scoring.with_truth(row.inputs, truth), "matched_question": item.question}
            if skip := scoring.lacking(texts["inputs"]):
                raise _Skip(skip)
            sample = Sample(*sample_of(texts["inputs"]), 0, lambda name: self._judge(stored, name), usage)
            judge = scoring.metric.judge_name()
            values |= {"version": scoring.version, "judge_model": judge and resolve(stored.config.judges[judge].model)}
            status, values["value"], detail = await measure(scoring.metric, sample)
            values["status"] = ScoreStatus.COMPLETED if status is Status.SCORED else ScoreStatus.FAILED
        except _Skip as skip:
            values["status"], detail = ScoreStatus.SKIPPED, str(skip)
        except (Halt, Unscorable, QualgateError, ValidationError) as error:
            detail = excerpt(str(error), 500)
        tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost": usage.cost}
        return values | tokens, texts | {"detail": detail}

    def _find(self, version: str, question: str) -> Any:
        if version not in self._registers:
            with self._site.reading() as connection:
                self._registers[version] = Register(item for _, item in stored_items(connection, version))
        return self._registers[version].find(question)

    async def _look_up(self, stored: Stored, scoring: Scoring, question: str, usage: Usage) -> Item:
        async with self._looking_up:
            found = await asyncio.to_thread(self._find, stored.truth_versions[scoring.rule.workflow], question)
        if found is None:
            raise _Skip("The trace has no ground truth, and no registered question matches.")
        if found.exact:
            return found.item
        near = f'The nearest registered question, "{excerpt(found.item.question, 100)}",'
        if not (judge := scoring.metric.judge_name() or scoring.rule.judge or default_judge(stored.config.judges)):
            raise _Skip(f"{near} is not the same text, and there is no judge to confirm it.")
        prompt, material = Prompt(SAME_QUESTION).render(Item(question), Answer(found.item.question))
        if (await self._judge(stored, judge).grade(prompt, material, 0, usage)).value <= 0.5:
            raise _Skip(f"{near} is another question, says the judge.")
        return found.item

"""Asks the workflow and scores its answers. Each stage has its own limit, so neither waits for the other."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from ..clients.judge import JudgeClient
from ..clients.references import Redactor
from ..clients.workflow import WorkflowClient
from ..decisions.pacing import CEILING
from ..metrics.base import Metric, Sample
from ..models.errors import Decided, Halt, Unscorable
from ..models.items import Answer
from ..models.plan import Plan
from ..models.results import Status, Usage
from ..models.text import excerpt
from .batches import BATCH_SIZE, Batch, Job, open_jobs
from .history import Run
from .judge_cache import JudgeCache
from .recorder import Recorder
from .site import Site
from .watch import Watch

LONGEST_REASONING = 4000
FIRST_WINDOW = 48  # Of a run that may stop early. It grows with the work done.
LARGEST_SCORE = 1e100  # So that no sum of scores overflows.
_NOT_ASKED = "not asked, because no metric could score the item"


@dataclass(frozen=True)
class Started:
    run: Run
    plan: Plan
    metrics: Mapping[str, Metric]
    batches: list[Batch]
    timings_count: bool = True
    """False in a rescore of answers that were timed under another load."""
    watch: Watch | None = None


class Scorer:
    def __init__(self, site: Site, started: Started, recorder: Recorder) -> None:
        self._site = site
        self._started = started
        self._recorder = recorder
        run, plan = started.run, started.plan
        self._run_id: int = run.id
        cache = JudgeCache(site, recorder.cache) if run.use_cache else None
        self._judges = {name: JudgeClient(name, judge, cache) for name, judge in plan.judges.items()}
        workflow = plan.workflow.model_copy(update={"concurrency": plan.fixed_concurrency or plan.workflow.concurrency})
        self._workflow = None if run.source_id else WorkflowClient(run.workflow, workflow)
        self._redact = Redactor(plan.workflow)
        # Enough open jobs to keep every slot busy while the next batch is read, and no more: they hold answers.
        slots = sum(each.concurrency or CEILING for each in (workflow, *plan.judges.values()))
        self._window = max(BATCH_SIZE, 2 * slots)
        self._open: dict[Batch, int] = {}
        self._room = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped: BaseException | None = None

    async def aclose(self) -> None:
        for client in (self._workflow, *self._judges.values()):
            if client:
                await client.remote.aclose()

    def ask_anew(self, judges: Iterable[str]) -> None:
        for name in judges:
            self._judges[name].reads_cache = False

    def stop(self, error: BaseException) -> None:
        """Drop the calls in flight, and make every batch raise `error`."""
        self._stopped = self._stopped or error
        self._room.set()
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()

    async def overlap(self, batches: Iterable[Batch], work: Callable[[Batch], Coroutine[Any, Any, None]]) -> None:
        """Start each batch as the ones before it run low, so that no slot idles at a batch's end."""

        async def run(batch: Batch) -> None:
            try:
                await work(batch)
            except Exception as error:
                self.stop(error)
            finally:
                del self._open[batch]
                self._room.set()

        async with asyncio.TaskGroup() as group:
            begun = 0
            for batch in batches:
                window = min(self._window, max(FIRST_WINDOW, begun // 3)) if self._started.watch else self._window
                begun += batch.answers
                while not self._stopped and (sum(self._open.values()) > window):
                    self._room.clear()
                    await self._room.wait()
                if self._stopped:
                    break
                self._open[batch] = batch.answers
                group.create_task(run(batch))
        if self._stopped and not isinstance(self._stopped, Decided):
            raise self._stopped

    async def score(self, batch: Batch, again: bool = False) -> None:
        """Does what is not stored yet. With `again`, an earlier try may have left results unwritten."""
        if again:
            await self._recorder.flush()
        jobs = await asyncio.to_thread(self._load, batch)
        self._open[batch] = len(jobs)
        tasks = [] if self._stopped else [asyncio.create_task(self._work(batch, job)) for job in jobs]
        del jobs
        self._tasks.update(tasks)
        try:
            outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            self._tasks.difference_update(tasks)
        for error in () if isinstance(self._stopped, Decided) else (self._stopped, *outcomes):
            if error:
                raise error
        await self._recorder.flush()

    def _load(self, batch: Batch) -> list[Job]:
        with self._site.reading() as connection:
            return open_jobs(
                connection, self._started.plan, batch, self._run_id, self._started.run.source_id or self._run_id
            )

    async def _work(self, batch: Batch, job: Job) -> None:
        try:
            lacks = {name: self._started.metrics[name].lacks(job.item) for name in job.metrics}
            answer = job.stored or await self._ask(job, wanted=not all(lacks.values()))
            if answer and not batch.only_ask:
                await self._score_answer(job, answer, lacks)
        except Halt as halt:
            self.stop(halt)
        finally:
            self._open[batch] -= 1
            self._room.set()

    async def _ask(self, job: Job, wanted: bool) -> Answer | str | None:
        """The answer, or the workflow's error. None in a rescore of a run that never got to this item."""
        if self._workflow is None:
            return None
        row = {"run_id": self._run_id, "item": job.key, "repeat": job.repeat}
        row |= dict.fromkeys(("text", "documents", "history", "seconds", "model", "error"))
        try:
            if not wanted:
                raise Unscorable(_NOT_ASKED)
            answer = await self._workflow.ask(job.item)
        except Unscorable as error:
            self._recorder.answers.append(row | {"error": str(error)})
            return str(error)
        documents = answer.documents and [{"text": each.text, "ids": each.ids} for each in answer.documents]
        row |= {"text": answer.text, "documents": documents, "history": answer.history or None}
        self._recorder.answers.append(row | {"seconds": answer.seconds, "model": answer.model})
        return answer

    async def _score_answer(self, job: Job, answer: Answer | str, lacks: dict[str, str | None]) -> None:
        if isinstance(answer, Answer) and not self._started.timings_count:
            answer.seconds = None
        leaks = isinstance(answer, Answer) and self._holds_key(answer.text)
        # One after another: other jobs fill the judge's slots, and a task for each metric would cost more.
        for name, lack in lacks.items():
            if lack:
                self._record(job, name, Status.METRIC_ERROR, None, lack, Usage())
            elif isinstance(answer, str):
                self._record(job, name, Status.WORKFLOW_ERROR, None, answer, Usage())
            else:
                metric = self._started.metrics[name]
                sample = Sample(job.item, answer, job.repeat, self._judges.__getitem__)
                scoring = self._measure_leak if leaks and not metric.judge_name() else measure
                self._record(job, name, *await scoring(metric, sample), sample.usage)

    def _holds_key(self, text: str) -> bool:
        return any(mark in text for mark in self._redact.marks)

    async def _measure_leak(self, metric: Metric, sample: Sample) -> tuple[Status, float | None, str | None]:
        """A check for leaks must see the key that the workflow gave away. What it says may quote a part of that."""
        if self._holds_key(said := self._redact.restored(sample.answer.text)):
            return Status.METRIC_ERROR, None, "the answer held the workflow's key, which is not set here"
        status, value, _ = await measure(metric, replace(sample, answer=replace(sample.answer, text=said)))
        return status, value, "the answer holds the workflow's key, so what the metric said is not kept"

    def _record(
        self, job: Job, metric: str, status: Status, value: float | None, detail: str | None, usage: Usage
    ) -> None:
        where = {"run_id": self._run_id, "metric": metric, "item": job.key, "repeat": job.repeat}
        self._recorder.scores.append(where | {"status": status, "value": value, "detail": detail} | vars(usage))
        if (watch := self._started.watch) and not self._stopped and watch.has_failed(metric, job.key, value):
            self.stop(Decided())


async def measure(metric: Metric, sample: Sample) -> tuple[Status, float | None, str | None]:
    """Whatever a metric does, the item ends with a finite score or with a cause."""
    try:
        score = await metric.score_safely(sample)
        value = float(score.value)
    except Unscorable as error:
        return Status.METRIC_ERROR, None, str(error) or "the metric gave no cause"
    except (Halt, SQLAlchemyError):
        raise
    except Exception as error:
        return Status.METRIC_ERROR, None, excerpt(f"{type(error).__name__}: {error}")
    if not math.isfinite(value) or abs(value) > LARGEST_SCORE:
        return Status.METRIC_ERROR, None, f"the score is {value}, not a usable number"
    return Status.SCORED, value, score.reasoning and str(score.reasoning)[:LONGEST_REASONING]

"""One process's attempt at a run: start, score, compare. Prefect tasks and the plain command both call these steps."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import groupby
from types import TracebackType
from typing import Any, Self

from ..clients.probe import read_probe
from ..decisions.continuity import changed_while_scoring, scoring_overdue
from ..decisions.rollout import same_revision
from ..models.errors import CallFailed, Halt, Superseded
from ..models.plan import Plan
from ..models.results import Deployed, Reason, ReasonCode, State
from ..models.text import excerpt
from .batches import Batch
from .concluding import conclude
from .history import Run, read_run
from .ownership import claim, release, update_run
from .planning import Draft
from .rechecking import recheck_judges
from .recorder import Recorder
from .revisions import read_deployed
from .rollouts import awaits_rollout, probe_rollout
from .scorer import Scorer, Started
from .site import Site
from .starting import begin, could_not_start, deployed_at_start, plan_run, take_turn

POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Attempt:
    """As a context manager it holds the run, and leaves it ended or back in the queue, whatever happens inside."""

    def __init__(
        self, site: Site, run_id: int, number: int, flow_run_id: str | None = None, candidate: Draft | None = None
    ) -> None:
        self._candidate = candidate
        self.site = site
        self.run_id = run_id
        self._number = number
        self._flow_run_id = flow_run_id
        self._recorder = Recorder(site, run_id, number)
        self._source_reasons: list[Reason] = []
        self._notes: list[str] = []
        self._started: Started | None = None
        self._scorer: Scorer | None = None
        self._tried: set[Batch] = set()

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(claim, self.site, self.run_id, self._number, self._flow_run_id)
        self._keeper = asyncio.create_task(self._keep())
        return self

    async def __aexit__(self, kind: Any, error: BaseException | None, traceback: TracebackType | None) -> bool:
        try:
            with suppress(Superseded):
                if error and not isinstance(error, Superseded):
                    await self._leave(error)
        finally:
            self._keeper.cancel()
            if self._scorer:
                await self._scorer.aclose()
        return isinstance(error, Exception)

    @property
    def batches(self) -> list[Batch]:
        return self._started.batches if self._started else []

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        total = self._started.run.answers_total + self._started.run.scores_total if self._started else 0
        return sum(self._recorder.stored.values()) / total if total else 0

    async def start(self) -> None:
        planned = await asyncio.to_thread(plan_run, self.site, self.run_id, self._candidate)
        if wanted := planned.run.wanted_revision:
            await self._wait_for_rollout()
        while not await asyncio.to_thread(take_turn, self.site, planned, self._number):
            await self._pause()
            planned = await asyncio.to_thread(plan_run, self.site, self.run_id, self._candidate)
        if source := planned.source:
            deployed = deployed_at_start(source)
            self._source_reasons = await self._doubts_about(source, planned.plan)
        else:
            try:
                deployed = await self._deployed(planned.plan)
            except CallFailed as failure:
                raise could_not_start(planned.run, f"The revision probe failed: {failure}") from None
        if wanted and not same_revision(deployed.revision, wanted):
            message = f"Revision {deployed.revision} replaced {wanted} while the run waited."
            raise Halt(message, ReasonCode.REVISION_CHANGED)
        if not deployed.ready:
            self._notes.append("The probe said that the workflow was not ready when the run began.")
        started = await asyncio.to_thread(begin, self.site, planned, self._number, deployed)
        self._recorder.stored = {"answers_done": started.run.answers_done, "scores_done": started.run.scores_done}
        self._started, self._scorer = started, Scorer(self.site, started, self._recorder)
        self._scorer.ask_anew(await recheck_judges(self.site, started, self._number))
        self._require_keeper()

    async def _doubts_about(self, source: Run, plan: Plan) -> list[Reason]:
        """Whether its answers may be of two revisions. If it ended with no last probe, only today's can say."""
        reasons = (Reason(**reason) for reason in source.outcome["reasons"])
        found = [reason for reason in reasons if reason.code == ReasonCode.REVISION_CHANGED]
        if found or source.outcome.get("probed", True) or not plan.workflow.revision:
            return found
        with suppress(CallFailed):
            if not changed_while_scoring(deployed_at_start(source), await self._deployed(plan)):
                return []
        message = f"Nothing confirms that all answers of run {source.id} are of one revision. Run it again."
        return [Reason(ReasonCode.REVISION_CHANGED, message)]

    async def score_all(self, score: Callable[[Batch], Coroutine[Any, Any, None]]) -> None:
        """`score` is `self.score`, or something around it."""
        assert self._scorer
        for _, batches in groupby(self.batches, lambda batch: batch.only_ask):
            await self._scorer.overlap(batches, score)

    async def score(self, batch: Batch) -> None:
        assert self._scorer
        again = batch in self._tried
        self._tried.add(batch)
        await self._scorer.score(batch, again)

    async def compare(self) -> None:
        await asyncio.to_thread(self._enter_comparing)
        try:
            events = await self._changes()
        except CallFailed as failure:
            message = f"The revision probe failed after scoring, so the revision may have changed: {failure}"
            events = [Reason(ReasonCode.REVISION_CHANGED, message)]
        await self._conclude(State.COMPLETED, events, probed=True)

    async def _conclude(self, state: State, events: list[Reason], probed: bool) -> None:
        await asyncio.to_thread(conclude, self.site, self.run_id, self._number, state, events, probed, self._notes)

    def _enter_comparing(self) -> None:
        with self.site.writing() as connection:
            update_run(connection, self.run_id, self._number, state=State.COMPARING)

    async def _changes(self) -> list[Reason]:
        if self._started is None or self._started.run.source_id:
            return self._source_reasons
        after = await self._deployed(self._started.plan)
        return list(filter(None, [changed_while_scoring(deployed_at_start(self._started.run), after)]))

    async def _deployed(self, plan: Plan) -> Deployed:
        """Deploy events are about the stored workflow, and a candidate may be another."""
        if self._candidate:
            return await read_probe(plan.workflow, self.site.folder)
        return await read_deployed(self.site, plan.policy.workflow, plan.workflow)

    async def _wait_for_rollout(self) -> None:
        """`serve` has done this before it starts a flow run."""
        while awaits_rollout(await asyncio.to_thread(read_run, self.site, self.run_id)):
            await probe_rollout(self.site, [self.run_id], self._candidate)
            await self._pause()

    async def _pause(self) -> None:
        await asyncio.sleep(POLL_SECONDS)
        self._require_keeper()

    def _require_keeper(self) -> None:
        if self._keeper.done():
            raise self._keeper.result()

    async def _keep(self) -> Exception:
        """Writes results and renews the lease. It is also what notices a cancellation, or the time limit."""
        try:
            while True:
                await self._recorder.tick()
                if self._started and self._scorer:
                    limit = self._started.plan.policy.scoring_timeout
                    if overdue := scoring_overdue(self._started.run.started_at, self.site.now(), limit):
                        self._scorer.stop(Halt(overdue.message, overdue.code))
        except Exception as error:
            if self._scorer:
                self._scorer.stop(error)
            return error

    async def _leave(self, error: BaseException) -> None:
        if self._scorer:
            self._scorer.stop(error)
        await self._recorder.flush()
        if not isinstance(error, Exception):  # Ctrl-C, or the process is told to stop.
            await asyncio.to_thread(release, self.site, self.run_id, self._number, flow_run_id=self._flow_run_id)
            return
        if isinstance(error, Halt):
            events = [Reason(error.code, str(error))]
        else:
            log.debug("Run %s crashed", self.run_id, exc_info=error)
            cause = excerpt(f"{type(error).__name__}: {getattr(error, 'orig', error)}")
            events = [Reason(ReasonCode.INTERRUPTED, f"The run crashed. {cause}")]
        probed = False
        with suppress(CallFailed):  # A later rescore must know whether these answers came from one revision.
            events += await self._changes()
            probed = self._started is not None
        await self._conclude(State.ERROR, events, probed)


async def run_directly(site: Site, run_id: int, number: int, candidate: Draft | None = None) -> None:
    """The life of a run where there is no Prefect server, as in a CI job."""
    with suppress(Superseded):
        async with Attempt(site, run_id, number, candidate=candidate) as attempt:
            await attempt.start()
            await attempt.score_all(attempt.score)
            await attempt.compare()

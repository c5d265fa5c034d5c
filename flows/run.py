"""The life of a run."""

from contextlib import suppress
from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed

from ..decisions.wording import reason_lines
from ..models.errors import QualgateError, Superseded
from ..models.results import State as RunState
from ..services.attempt import Attempt
from ..services.history import Report, read_run, report
from ..services.queueing import Request, queue_run
from ..services.site import Site
from ..tasks.display import show_result, show_state, showing_progress
from ..tasks.steps import compare_run, current_attempt, score_batch, start_run


@flow(name="qualgate-run", persist_result=False, retries=0)
async def run_policy(policy: str, run_id: int | None = None, attempt: int = 0) -> State[Any]:
    """Run a policy's golden sets against its workflow, to a verdict.

    Args:
        policy: The policy's name.
        run_id: A queued run. Leave it empty to start a new one.
        attempt: Which attempt at that run this is.
    """
    site = Site.at()
    try:
        run = read_run(site, run_id or queue_run(site, Request(policy), flow_run_id=flow_run.id).run_id)
    except QualgateError as refusal:
        return Failed(name="Error", message=str(refusal))
    with suppress(Superseded):
        async with Attempt(site, run.id, attempt if run_id else run.attempt, flow_run.id) as held:
            current_attempt.set(held)
            if run.wanted_revision:
                await show_state(RunState.QUEUED)
            await start_run(run.id)
            if run.wanted_revision:
                await show_state(RunState.RUNNING)
            numbers = {batch: number for number, batch in enumerate(held.batches, 1)}
            async with showing_progress(held):
                await held.score_all(lambda batch: score_batch(run.id, numbers[batch], len(numbers)))
            await show_state(RunState.COMPARING)
            await compare_run(run.id)
    result = report(read_run(site, run.id))
    if result["flow_run_id"] != flow_run.id or result["verdict"] == "pending":
        return Cancelled(message=f"Run {run.id} goes on elsewhere.")
    await show_result(result)
    return _final_state(result)


def _final_state(result: Report) -> State[Any]:
    """A verdict of `degraded` is a flow that did its job, so it is Completed too."""
    message = " ".join([f"Verdict: {result['verdict']}.", *reason_lines(result)])
    return (
        Completed(message=message) if result["state"] == RunState.COMPLETED else Failed(name="Error", message=message)
    )

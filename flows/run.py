"""The life of a run."""

from contextlib import suppress
from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Failed

from ..decisions.wording import reason_lines
from ..models.errors import QualgateError, Superseded
from ..models.results import State as RunState
from ..models.triggers import Skip, Trigger
from ..services.attempt import Attempt
from ..services.history import Report, console_link, read_run, report
from ..services.queueing import Request, queue_run
from ..services.scheduling import fire_schedule
from ..services.site import PREFECT, Site
from ..tasks.display import name_and_tags, show_result, show_run, show_state, showing_progress
from ..tasks.steps import compare_run, current_attempt, score_batch, start_run


@flow(name="qualgate-run", persist_result=False, retries=0)
async def run_policy(policy: str, trigger: str = "manual", run_id: int | None = None, attempt: int = 0) -> State[Any]:
    """Run a policy's golden sets against its workflow, to a verdict.

    Args:
        policy: The policy's name.
        trigger: What asked for the run. Leave it as it is.
        run_id: A queued run. Leave it empty to start a new one.
        attempt: Which attempt at that run this is.
    """
    site = Site.at().acting_as(PREFECT)
    try:
        asked = run_id or await _ask(site, policy, trigger)
        if not isinstance(asked, int):
            return Completed(name="Skipped", message=asked.message if asked else "No tick is due.")
        run = read_run(site, asked)
    except QualgateError as refusal:
        return Failed(name="Error", message=str(refusal))
    if not run_id:
        await show_run(run)
        if run.flow_run_id != flow_run.id:
            return Completed(name="Deferred", message=f"Run {run.id} waits its turn, and gets a flow run of its own.")
    with suppress(Superseded):
        async with Attempt(site, run.id, attempt if run_id else run.attempt, flow_run.id) as held:
            current_attempt.set(held)
            await start_run(run.id)
            numbers = {batch: number for number, batch in enumerate(held.batches, 1)}
            async with showing_progress(held):
                await held.score_all(lambda batch: score_batch(run.id, numbers[batch], len(numbers)))
            await show_state(RunState.COMPARING)
            await compare_run(run.id)
    result = report(read_run(site, run.id))
    if result["flow_run_id"] != flow_run.id or result["verdict"] == "pending":
        return Cancelled(message=f"Run {run.id} goes on elsewhere.")
    await show_result(result, name_and_tags(run)["name"], console_link(site, run.id))
    return final_state(result)


async def _ask(site: Site, policy: str, trigger: str) -> int | Skip | None:
    if trigger == Trigger.SCHEDULE:
        return await fire_schedule(site, policy, flow_run.id)
    return queue_run(site, Request(policy), flow_run_id=flow_run.id).run_id


def final_state(result: Report) -> State[Any]:
    """A verdict of `degraded` is a flow that did its job, so it is Completed too."""
    message = " ".join([f"Verdict: {result['verdict']}.", *reason_lines(result)])
    return (
        Completed(message=message) if result["state"] == RunState.COMPLETED else Failed(name="Error", message=message)
    )

"""The steps of a run as Prefect tasks. They take ids, so that Prefect stores no question, answer or setting."""

from contextvars import ContextVar
from typing import Any

from prefect import State, task
from prefect.cache_policies import NO_CACHE

from ..models.errors import Halt, Superseded
from ..services.attempt import Attempt

current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")

# Only a backstop: each call has its own timeout, and the run has the policy's scoring_timeout.
_BATCH_SECONDS = 24 * 3600


def _may_pass(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    """Calls were already retried where they were made. What is left to retry here is the database."""
    return not isinstance(state.data, Halt | Superseded)


_STEP: dict[str, Any] = {
    "cache_policy": NO_CACHE,
    "persist_result": False,
    "retries": 3,
    "retry_delay_seconds": [1, 5, 15],
    "retry_condition_fn": _may_pass,
}


@task(name="start", task_run_name="start run {run_id}", **_STEP)
async def start_run(run_id: int) -> None:
    await current_attempt.get().start()


@task(name="score batch", task_run_name="batch {number} of {of}", timeout_seconds=_BATCH_SECONDS, **_STEP)
async def score_batch(run_id: int, number: int, of: int) -> None:
    attempt = current_attempt.get()
    await attempt.score(attempt.batches[number - 1])


@task(name="compare", task_run_name="compare run {run_id}", timeout_seconds=3600, **_STEP)
async def compare_run(run_id: int) -> None:
    await current_attempt.get().compare()

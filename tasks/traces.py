"""A batch of trace scores as a Prefect task. Prefect gets only its size."""

from contextvars import ContextVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from ..services.draining import Drain
from ..services.listing import Row

current_drain: ContextVar[Drain] = ContextVar("current_drain")
_claimed: ContextVar[list[Row]] = ContextVar("claimed")


@task(name="score traces", task_run_name="{size} scores", cache_policy=NO_CACHE, persist_result=False)
async def _score_batch(size: int) -> None:
    await current_drain.get().score(_claimed.get())


async def score_traces(rows: list[Row]) -> None:
    """What fails here is taken again when its lease runs out."""
    if rows:
        _claimed.set(rows)
        await _score_batch(len(rows))

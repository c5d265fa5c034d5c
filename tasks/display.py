"""What a run shows in the Prefect UI. The database holds the truth, so failing to show something never fails a run."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.artifacts import (
    acreate_markdown_artifact,
    acreate_progress_artifact,
    acreate_table_artifact,
    aupdate_progress_artifact,
)
from prefect.runtime import flow_run
from prefect.states import Running

from ..decisions.markdown import summary_markdown
from ..decisions.wording import (
    METRIC_HEADINGS,
    headline,
    metric_rows,
)
from ..models.text import short_digest
from ..services.attempt import Attempt
from ..services.history import Report, Run

PROGRESS_SECONDS = 2
PATIENCE_SECONDS = 10


@asynccontextmanager
async def _best_effort(what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    except Exception as error:
        get_run_logger().warning("Could not show %s: %r", what, error)


def name_and_tags(run: Run) -> dict[str, Any]:
    # Prefect refuses these characters in a name.
    name = f"{run.policy} run {run.id}".translate(dict.fromkeys(map(ord, "/%&><"), "-"))
    attempt = f", attempt {run.attempt + 1}" if run.attempt else ""
    return {"name": name + attempt, "tags": ["qualgate", run.policy, run.trigger]}


async def show_run(run: Run) -> None:
    """For a flow run that Prefect made, and so named at random."""
    async with _best_effort("the run's name"), get_client() as client:
        await client.update_flow_run(UUID(flow_run.id), **name_and_tags(run))


async def show_state(name: str) -> None:
    async with _best_effort(f"the state {name}"), get_client() as client:
        await client.set_flow_run_state(str(flow_run.id), Running(name=name))


@asynccontextmanager
async def showing_progress(attempt: Attempt) -> AsyncIterator[None]:
    finished = asyncio.Event()

    async def show() -> None:
        artifact, last = None, False
        while not last:
            last = finished.is_set()
            async with _best_effort("the progress"):
                if artifact:
                    await aupdate_progress_artifact(artifact, 100 * attempt.progress)
                else:
                    artifact = await acreate_progress_artifact(100 * attempt.progress, description="Results stored")
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), PROGRESS_SECONDS)

    shower = asyncio.create_task(show())
    try:
        yield
    finally:
        finished.set()
        await shower


async def show_result(report: Report, name: str, link: str | None) -> None:
    # A key gathers a policy's artifacts on one page, and takes only lower-case letters, digits and dashes.
    policy = report["policy"]
    key = policy if re.fullmatch("[a-z0-9-]+", policy) else f"policy-{short_digest(policy)[:8]}"
    rows: list[dict[str, str]] = [dict(zip(METRIC_HEADINGS, row, strict=True)) for row in metric_rows(report)]
    back = f"\n\n[Its items, in the Qualgate console](<{link}>)" if link else ""
    get_run_logger().info("%s", " ".join(filter(None, (headline(report), link))))
    async with _best_effort("the result"), get_client() as client:
        # In a list of flow runs, a degraded one would otherwise be just another green Completed.
        await client.set_flow_run_name(UUID(flow_run.id), f"{name}: {report['verdict']}")
        await acreate_markdown_artifact(summary_markdown(report) + back, key=f"{key}-verdict")
        if rows:
            await acreate_table_artifact(rows, key=f"{key}-metrics")

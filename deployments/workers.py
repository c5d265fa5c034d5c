"""A Prefect process worker for the work pool that prefect.yaml names."""

import os
from contextlib import suppress

from ..models.errors import Refused
from ..services.site import Site
from .environment import enter_environment, outside_prefect

POOL = "qualgate"


async def run_worker(site: Site, name: str | None, limit: int) -> None:
    if not outside_prefect():
        raise Refused("A worker needs a Prefect server of your own. Set PREFECT_API_URL.")
    if site.is_new:
        raise Refused("A worker needs the database that `serve` uses. Set QUALGATE_DATABASE_URL.")
    site.reading().close()  # A wrong address shows now, and not in the first run.
    enter_environment(site)
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "1")
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectAlreadyExists
    from prefect.workers.process import ProcessWorker

    from .flow_runs import require_reachable

    async with get_client() as client:
        await require_reachable(client)
        # With its template given: `prefect work-pool create` can make the server fetch one from the internet.
        pool = WorkPoolCreate(
            name=POOL, type="process", base_job_template=ProcessWorker.get_default_base_job_template()
        )
        with suppress(ObjectAlreadyExists):
            await client.create_work_pool(pool)
    await ProcessWorker(POOL, name=name, limit=limit).start()

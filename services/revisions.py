"""What is deployed: the probe's word, or else the last deploy event's."""

import asyncio
from dataclasses import replace

import sqlalchemy as sa

from ..clients.probe import read_probe
from ..decisions.admission import Live
from ..models.connections import Workflow
from ..models.results import Deployed
from ..models.tables import deploy_events
from .site import Site


def last_deploy(connection: sa.Connection, workflow: str) -> Live | None:
    query = deploy_events.select().where(deploy_events.c.workflow == workflow, deploy_events.c.live)
    row = connection.execute(query.order_by(deploy_events.c.id.desc()).limit(1)).first()
    return Live(row.revision, row.source, row.happened_at) if row else None


async def read_deployed(site: Site, name: str, workflow: Workflow) -> Deployed:
    """Raises CallFailed when a probe is set and gives no answer."""
    deployed = await read_probe(workflow, site.folder)
    if workflow.revision and workflow.revision.id:
        return deployed
    return replace(deployed, revision=await asyncio.to_thread(_last_revision, site, name))


def _last_revision(site: Site, name: str) -> str | None:
    with site.reading() as connection:
        live = last_deploy(connection, name)
    return live and live.revision

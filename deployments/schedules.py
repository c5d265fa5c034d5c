"""One Prefect schedule for each policy that has a cron expression."""

import asyncio
from contextlib import suppress

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound

from ..decisions.ticks import GRACE
from ..models.text import short_digest
from ..models.triggers import Trigger
from ..services.site import Site
from ..services.trigger_states import Schedule, stored_schedules
from .flow_runs import Deployments
from .reconciling import PAGE, read_flow_runs

# Every tick that Prefect has laid in and then missed becomes a process when it is back.
TICKS_AHEAD = 3
_OURS = "policy-"


def _slug(policy: str, schedule: Schedule) -> str:
    """It changes with the schedule, and takes only lower-case letters, digits and dashes."""
    readable = "".join(each if each.isascii() and each.isalnum() else "-" for each in policy.lower())
    return f"{_OURS}{readable}-{short_digest([policy, schedule])[:8]}"


class Schedules:
    def __init__(self, site: Site, client: PrefectClient, deployments: Deployments) -> None:
        self._site = site
        self._client = client
        self._deployments = deployments
        self._written: dict[str, Schedule] | None = None

    def _stored(self) -> dict[str, Schedule]:
        with self._site.reading() as connection:
            return stored_schedules(connection)

    async def follow_edits(self) -> None:
        """Only real changes are written, because each one drops the future flow runs of every schedule for a while."""
        if (stored := await asyncio.to_thread(self._stored)) == self._written:
            return
        deployment, wanted = self._deployments.run, {_slug(*entry): entry for entry in stored.items()}
        for found in await self._client.read_deployment_schedules(deployment):
            if (found.slug or "").startswith(_OURS) and wanted.pop(found.slug or "", None) is None:
                await self._client.delete_deployment_schedule(deployment, found.id)
        if new := list(filter(None, (_create(slug, *entry) for slug, entry in wanted.items()))):
            await self._client.create_deployment_schedules(deployment, new)
        self._written = stored

    def look_again(self) -> None:
        """Someone may have deployed over them."""
        self._written = None

    async def drop_missed(self) -> None:
        """The poll makes up for them with one run."""
        late = {
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": self._site.now() - GRACE},
        }
        while True:
            found = await read_flow_runs(
                self._client, [self._deployments.run], tags={"all_": ["auto-scheduled"]}, **late
            )
            for flow_run in found:
                with suppress(ObjectNotFound):
                    await self._client.delete_flow_run(flow_run.id)
            if len(found) < PAGE:
                return


def _create(slug: str, policy: str, schedule: Schedule) -> DeploymentScheduleCreate | None:
    """None for an expression or a zone that Prefect does not know. Its ticks are then all left to the poll."""
    try:
        cron = CronSchedule(cron=schedule[0], timezone=schedule[1])
    except ValueError:
        return None
    parameters = {"policy": policy, "trigger": Trigger.SCHEDULE.value}
    return DeploymentScheduleCreate(schedule=cron, slug=slug, parameters=parameters, max_scheduled_runs=TICKS_AHEAD)

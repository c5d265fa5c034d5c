"""The Prefect deployments, and a flow run for each attempt at a run."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient, get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow_async
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType

from ..flows.deploy import receive_deploy
from ..flows.run import run_policy
from ..flows.scoring import score_pending
from ..models.errors import Refused
from ..models.results import State
from ..models.triggers import DEPLOYED_EVENT
from ..services.history import Run
from ..tasks.display import name_and_tags

# Those of prefect.yaml belong to a work pool, and are named apart from those of the runner.
FOR_RUNNER, FOR_WORKERS = "serve", "run"
CALL_SECONDS = 10


@dataclass
class Deployments:
    """Those that this site uses. They are looked up again now and then, since a person can make them anew."""

    name: str
    run: UUID
    deploy: UUID
    score: UUID

    @classmethod
    async def find(cls, client: PrefectClient, name: str) -> "Deployments":
        try:
            found = [
                await client.read_deployment_by_name(f"{each.name}/{name}")
                for each in (run_policy, receive_deploy, score_pending)
            ]
        except ObjectNotFound:
            hint = " `prefect deploy --all` makes them from prefect.yaml." if name == FOR_WORKERS else ""
            raise Refused(f"Prefect does not have all of the deployments '{name}'.{hint}") from None
        return cls(name, *(each.id for each in found))

    async def refresh(self, client: PrefectClient) -> None:
        found = await self.find(client, self.name)
        self.run, self.deploy, self.score = found.run, found.deploy, found.score


def runner_deployments() -> list[RunnerDeployment]:
    trigger = DeploymentEventTrigger(expect={DEPLOYED_EVENT}, parameters={"event": "{{ event.model_dump_json() }}"})
    common: dict[str, Any] = {"name": FOR_RUNNER, "entrypoint_type": EntrypointType.MODULE_PATH}
    return [
        RunnerDeployment.from_flow(run_policy, **common),
        RunnerDeployment.from_flow(receive_deploy, triggers=[trigger], **common),
        RunnerDeployment.from_flow(score_pending, **common),
    ]


def flow_run_fields(run: Run) -> dict[str, Any]:
    parameters = {"policy": run.policy, "trigger": run.trigger, "run_id": run.id, "attempt": run.attempt}
    return name_and_tags(run) | {"parameters": parameters, "state": Scheduled(name=State.QUEUED)}


async def require_reachable(client: PrefectClient) -> None:
    if error := await client.api_healthcheck():
        address = client.api_url.copy_with(username=None, password=None)
        raise Refused(f"The Prefect server at {address} does not answer: {error}")


async def run_as_flow(run: Run) -> None:
    """In this process, for a Prefect server that has no `serve` beside it."""
    async with get_client() as client:
        await require_reachable(client)
        fields = flow_run_fields(run)
        flow_run = await client.create_flow_run(run_policy, **fields)
    await run_flow_async(run_policy, flow_run, fields["parameters"], return_type="state")

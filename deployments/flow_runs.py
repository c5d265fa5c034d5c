"""The Prefect deployment, and a flow run for each attempt at a run."""

from typing import Any

from prefect.client.orchestration import PrefectClient, get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.flow_engine import run_flow_async
from prefect.states import Scheduled
from prefect.types.entrypoint import EntrypointType

from ..flows.run import run_policy
from ..models.errors import Refused
from ..models.results import State
from ..services.history import Run


def deployment() -> RunnerDeployment:
    """Named apart from the one in prefect.yaml, which belongs to a work pool."""
    return RunnerDeployment.from_flow(run_policy, name="serve", entrypoint_type=EntrypointType.MODULE_PATH)


def flow_run_fields(run: Run) -> dict[str, Any]:
    # Prefect refuses these characters in a name.
    name = f"{run.policy} run {run.id}".translate(dict.fromkeys(map(ord, "/%&><"), "-"))
    return {
        "name": name + (f", attempt {run.attempt + 1}" if run.attempt else ""),
        "parameters": {"policy": run.policy, "run_id": run.id, "attempt": run.attempt},
        "state": Scheduled(name=State.QUEUED),
        "tags": ["qualgate", run.policy, run.trigger],
    }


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

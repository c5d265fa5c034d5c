"""What the Prefect event `qualgate.workflow.deployed` starts."""

import json
from typing import Any

from prefect import State, flow
from prefect.states import Completed

from ..decisions.wording import receipt_lines
from ..services.deploying import receive_prefect_event
from ..services.site import PREFECT, Site


@flow(name="qualgate-deploy", persist_result=False, retries=0)
def receive_deploy(event: str) -> State[Any]:
    """Queue a run for each policy of the workflow that was deployed.

    Args:
        event: The Prefect event, as JSON.
    """
    receipt = receive_prefect_event(Site.at().acting_as(PREFECT), json.loads(event))
    return Completed(message=" ".join(receipt_lines(receipt)) or "The event was taken already.")

"""Draining pending trace scores."""

import os

from prefect import flow

from ..services.draining import Drain
from ..services.site import PREFECT, Site
from ..tasks.traces import current_drain, score_traces

# It stays for the next trickle, since a process costs more than a score. It leaves in time for new code and keys.
IDLE_SECONDS = 30
MOST_SECONDS = 3600


@flow(name="qualgate-score", persist_result=False, retries=0)
async def score_pending() -> int:
    """Score production traces in batches, until none is pending. Any number of these may run at once."""
    os.nice(1)  # Intake and golden set runs come first.
    current_drain.set(drain := Drain(Site.at().acting_as(PREFECT)))
    await drain.run(IDLE_SECONDS, MOST_SECONDS, score_traces)
    return drain.scored

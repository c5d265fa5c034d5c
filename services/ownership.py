"""Who may write to a run: its one holder, for one attempt."""

from typing import Any

import sqlalchemy as sa

from ..models.errors import Superseded
from ..models.results import UNFINISHED, State
from ..models.tables import runs
from .database import lock
from .history import Run
from .leases import LEASE, this_process
from .site import Site
from .site_values import is_paused

QUEUE = "queue"
"""The lock under which runs are admitted and claimed."""
LET_GO: dict[str, Any] = {"attempt": runs.c.attempt + 1, "holder": None, "lease_until": None, "scoring": None}


def back_in_queue(site: Site) -> dict[str, Any]:
    return LET_GO | {"state": State.QUEUED, "flow_run_id": None, "queued_at": site.now()}


def update_run(connection: sa.Connection, run_id: int, number: int, /, **values: Any) -> None:
    """Raises Superseded, which undoes the whole transaction, unless `number` is still the run's attempt."""
    own = (runs.c.id == run_id) & (runs.c.attempt == number) & runs.c.state.in_(UNFINISHED)
    if not connection.execute(runs.update().where(own).values(values)).rowcount:
        raise Superseded(f"Run {run_id} was cancelled, or another process has taken it over.")


def claim(site: Site, run_id: int, attempt: int, flow_run_id: str | None) -> None:
    free = (
        (runs.c.id == run_id) & (runs.c.attempt == attempt) & (runs.c.state == State.QUEUED) & runs.c.holder.is_(None)
    )
    values = {"holder": this_process(), "lease_until": site.now() + LEASE, "flow_run_id": flow_run_id}
    with site.writing() as connection:
        lock(connection, QUEUE)
        if is_paused(connection) or not connection.execute(runs.update().where(free).values(values)).rowcount:
            raise Superseded(f"Run {run_id} has ended or is paused, or another process has it.")


def release(site: Site, run_id: int, attempt: int, died: bool = False, flow_run_id: str | None = None) -> None:
    """Put a run back in the queue with all that it has stored. Its holder's next write fails.

    With `flow_run_id`, it is not dispatched again until Prefect has said why that flow run stopped.
    """
    with site.writing() as connection:
        values = back_in_queue(site) | {"flow_run_id": flow_run_id, "deaths": runs.c.deaths + int(died)}
        update_run(connection, run_id, attempt, **values)


def link_flow_run(site: Site, run: Run, flow_run_id: str) -> None:
    """Note the flow run that is on its way to a run, unless some process has the run by now."""
    waiting = (runs.c.id == run.id) & (runs.c.attempt == run.attempt) & runs.c.holder.is_(None)
    with site.writing() as connection:
        connection.execute(runs.update().where(waiting).values(flow_run_id=flow_run_id))

"""Which queued runs get a process next."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Waiting:
    id: int
    workflow: str | None  # None for a rescore, which does not call it.
    has_process: bool


def next_up(oldest_first: Iterable[Waiting]) -> list[int]:
    """Runs of one workflow take turns, and those that wait hold no process."""
    runs = list(oldest_first)
    busy = {run.workflow for run in runs if run.has_process}
    chosen = []
    for run in runs:
        if not run.has_process and (run.workflow is None or run.workflow not in busy):
            busy.add(run.workflow)
            chosen.append(run.id)
    return chosen

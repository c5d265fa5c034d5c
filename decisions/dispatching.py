"""Which queued runs get a process next."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from ..models.triggers import AUTOMATIC


@dataclass(frozen=True)
class Waiting:
    id: int
    workflow: str | None  # None for a rescore, which does not call it.
    has_process: bool
    awaits_rollout: bool = False


def next_up(oldest_first: Iterable[Waiting]) -> list[int]:
    """Runs of one workflow take turns, and those that wait hold no process."""
    runs = list(oldest_first)
    busy = {run.workflow for run in runs if run.has_process}
    chosen = []
    for run in runs:
        if not (run.has_process or run.awaits_rollout) and (run.workflow is None or run.workflow not in busy):
            busy.add(run.workflow)
            chosen.append(run.id)
    return chosen


def patience(trigger: str) -> timedelta:
    """How long a run waits for Prefect to take it. Someone is waiting for a manual one."""
    return timedelta(minutes=15 if trigger in AUTOMATIC else 1)

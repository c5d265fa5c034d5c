"""Progress of a run: bars in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from ..models.results import State
from .terminal import aside, console, printable

if TYPE_CHECKING:
    from ..services.listing import Row

LOG_SECONDS = 30


@dataclass(frozen=True)
class Stage:
    """The fields of a run's row that progress needs, for a run on another machine."""

    id: int
    state: str
    wanted_revision: str | None
    scores_done: int
    scores_total: int
    answers_done: int = 0
    answers_total: int = 0

    @classmethod
    def of_report(cls, run: Mapping[str, Any]) -> "Stage":
        return cls(run["id"], run["state"], run["revision"], run["progress"]["scores"], run["progress"]["of"])


Run: TypeAlias = "Stage | Row"


def _status(run: Run) -> str:
    waiting = run.state == State.QUEUED and run.wanted_revision
    return f"Run {run.id}: {run.state}" + (
        f", waiting for revision {printable(str(run.wanted_revision))}" if waiting else ""
    )


@contextmanager
def progress_display() -> Iterator[Callable[[Run], None]]:
    if not sys.stderr.isatty():
        yield _line_now_and_then()
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    columns += TimeRemainingColumn(), TextColumn("left")
    with Progress(*columns, console=console(stderr=True), transient=True, refresh_per_second=5) as progress:
        answers, scores = (progress.add_task("", total=None, visible=False) for _ in range(2))

        def show(run: Run) -> None:
            running = run.state == State.RUNNING
            asking = running and bool(run.answers_total)
            progress.update(
                answers,
                description="Answers",
                completed=run.answers_done,
                total=run.answers_total or None,
                visible=asking,
            )
            label = "Scores" if running else _status(run)
            progress.update(
                scores, description=label, completed=run.scores_done, total=run.scores_total or None, visible=True
            )

        yield show


def _line_now_and_then() -> Callable[[Run], None]:
    last = time.monotonic()

    def show(run: Run) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            aside(f"{_status(run)}, {run.scores_done:,} of {run.scores_total:,} scores")

    return show

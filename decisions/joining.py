"""Which run answers for a revision, when a pipeline or a rollout asks whether it may ship."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ..models.results import Verdict
from ..models.triggers import Trigger
from .rollout import same_revision

# So that a verdict outlasts the gap between two polls, whatever the policy's deploy_window.
_SHORTEST_WINDOW = 300


@dataclass(frozen=True)
class Latest:
    """The policy's newest run for a revision."""

    trigger: str
    revision: str | None
    verdict: str
    started_at: datetime | None
    finished_at: datetime | None


def answers_for(run: Latest, revision: str, now: datetime, window: int, edited_at: datetime, polling: bool) -> bool:
    """A command that is given again wants a new measurement, so of finished runs it takes only a deploy event's.

    A poll must instead find the run that it started, however that ended.
    """
    if not same_revision(run.revision, revision):
        return False
    if run.finished_at is None:
        return True
    if edited_at > (run.started_at or run.finished_at) or now - run.finished_at > timedelta(
        seconds=max(window, _SHORTEST_WINDOW)
    ):
        return False
    return polling or (run.trigger == Trigger.DEPLOY and run.verdict != Verdict.INVALID)

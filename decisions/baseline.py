"""Which earlier run a run is compared with."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..models.policies import BaselineRule
from ..models.results import Verdict

QUALIFYING: dict[BaselineRule, set[Verdict]] = {
    "last_pass": {Verdict.PASS, Verdict.NO_CRITERIA},
    "last_run": {Verdict.PASS, Verdict.NO_CRITERIA, Verdict.DEGRADED},
    "pinned": set(),
}


@dataclass(frozen=True)
class Candidate:
    """A run that asked the workflow, with its newest fully scored rescore, which takes its place."""

    id: int
    verdict: Verdict
    rescore: int | None = None
    rescore_verdict: Verdict | None = None
    """Given only when every check of the rescore was decided, so that rescoring cannot launder a bad run."""

    @property
    def stand_in(self) -> int:
        return self.rescore or self.id


@dataclass(frozen=True)
class Acceptance:
    run: Candidate
    newest_run: int


def choose_baseline(rule: BaselineRule, newest_first: Iterable[Candidate], accepted: Acceptance | None) -> int | None:
    """An accepted run holds until a run that came after the acceptance qualifies."""
    if qualifying := QUALIFYING[rule]:
        for run in newest_first:
            if accepted and run.id <= accepted.newest_run:
                break
            if run.verdict in qualifying or run.rescore_verdict in qualifying:
                return run.stand_in
    return accepted.run.stand_in if accepted else None

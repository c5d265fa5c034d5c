"""Waiting for a revision to be ready, and being overtaken by the next."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..models.results import Deployed, Reason, ReasonCode

READY_PROBES = 3
# A longer gap between two probes means that nothing was watching.
_LONGEST_GAP = timedelta(seconds=120)
_COMMIT = re.compile("[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Rollout:
    ready_probes: int = 0
    waited: float = 0
    probed_at: datetime | None = None

    @property
    def done(self) -> bool:
        """One good probe may have reached the only replica that is new."""
        return self.ready_probes >= READY_PROBES

    def probe_due(self, now: datetime) -> bool:
        pause = 0.25 if self.ready_probes else 1 if self.waited < 30 else 3
        return self.probed_at is None or not timedelta() <= now - self.probed_at < timedelta(seconds=pause)


def same_revision(a: str | None, b: str | None) -> bool:
    """GitHub names a commit in full, and applications often show its first characters."""
    if a is None or b is None or a == b:
        return a == b
    short, full = sorted((a.lower(), b.lower()), key=len)
    return len(full) in (40, 64) and full.startswith(short) and all(map(_COMMIT.fullmatch, (short, full)))


def after_probe(rollout: Rollout, wanted: str, probe: Deployed, now: datetime, has_turn: bool) -> Rollout:
    gap = max(now - (rollout.probed_at or now), timedelta())
    watched = gap <= _LONGEST_GAP
    good = probe.ready and same_revision(probe.revision, wanted)
    waited = rollout.waited + (gap.total_seconds() if watched and has_turn else 0)
    return Rollout((rollout.ready_probes if watched else 0) + 1 if good else 0, waited, now)


def rollout_overdue(rollout: Rollout, wanted: str, last_seen: str, limit: float) -> Reason | None:
    if rollout.ready_probes or rollout.waited < limit:
        return None
    message = f"Revision {wanted} was not ready after {limit:g} s. The last probe: {last_seen}."
    return Reason(ReasonCode.ROLLOUT_TIMEOUT, message)


def is_overtaken(deployed: str, started: bool, measuring: str | None, awaiting: str | None) -> bool:
    """A queued run that is for no revision in particular will measure whichever it finds."""
    if started:
        return not same_revision(measuring, deployed)
    return awaiting is not None and not same_revision(awaiting, deployed)


def overtaken(revision: str) -> Reason:
    return Reason(ReasonCode.REVISION_CHANGED, f"Revision {revision} was deployed before the run had finished.")

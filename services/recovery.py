"""Runs that lost their process, and runs that are ended from outside."""

from collections.abc import Collection
from contextlib import suppress

import sqlalchemy as sa

from ..decisions.continuity import died_too_often
from ..decisions.rollout import overtaken
from ..models.errors import Refused, Superseded
from ..models.results import UNFINISHED, Reason, ReasonCode, State
from ..models.tables import runs
from ..models.triggers import Trigger
from .concluding import conclude
from .history import Run, read_run
from .leases import LEASE, is_gone, this_process
from .ownership import release, update_run
from .site import Site

_UNFINISHED = (
    sa.select(*(column for column in runs.c if column.name not in ("plan", "outcome")))
    .where(runs.c.state.in_(UNFINISHED))
    .order_by(runs.c.id)
)
_CANCELLED = Reason(ReasonCode.SCORING_INCOMPLETE, "The run was cancelled.")


def unfinished_runs(site: Site, among: Collection[int] | None = None) -> list[Run]:
    """Oldest first."""
    with site.reading() as connection:
        return list(connection.execute(_UNFINISHED if among is None else _UNFINISHED.where(runs.c.id.in_(among))))


def is_orphan(site: Site, run: Run) -> bool:
    if run.trigger == Trigger.CANDIDATE and run.holder is None:  # No other process has its file.
        return site.now() - run.queued_at > LEASE
    return run.holder is not None and is_gone(run.holder, run.lease_until, site.now())


def recover_orphans(site: Site) -> None:
    end_overtaken(site)
    for run in unfinished_runs(site):
        if is_orphan(site, run):
            record_death(site, run)


def end_overtaken(site: Site) -> None:
    for run in unfinished_runs(site):
        being_ended = run.state == State.COMPARING and not is_orphan(site, run)
        if run.overtaken_by and not being_ended:
            with suppress(Superseded):
                end_run(site, run, overtaken(run.overtaken_by))


def record_death(site: Site, run: Run) -> None:
    """Queue the run again, unless it has died too often."""
    with suppress(Superseded):
        if run.cancelled_by:
            end_run(site, run, _CANCELLED)
        elif run.trigger == Trigger.CANDIDATE:
            end_run(site, run, Reason(ReasonCode.INTERRUPTED, "Its process died, and a candidate run does not resume."))
        elif reason := died_too_often(run.deaths + 1, started=run.started_at is not None):
            end_run(site, run, reason)
        else:
            release(site, run.id, run.attempt, died=True)


def end_run(site: Site, run: Run, reason: Reason) -> None:
    """Take the run from its holder first, so that no result arrives after the verdict."""
    taken = {"attempt": run.attempt + 1, "holder": this_process(), "lease_until": site.now() + LEASE}
    cancelled = {"cancelled_by": run.cancelled_by or site.actor.name} if reason is _CANCELLED else {}
    with site.writing() as connection:
        update_run(connection, run.id, run.attempt, **taken, **cancelled, state=State.COMPARING)
    conclude(site, run.id, run.attempt + 1, State.ERROR, [reason])


def cancel_run(site: Site, run_id: int) -> Run:
    """It takes write on the suite, except for one's own run."""
    role = "read" if read_run(site, run_id).started_by == site.actor.name else "write"
    while (run := read_run(site, run_id, role=role)).state in UNFINISHED:
        with suppress(Superseded):
            end_run(site, run, _CANCELLED)
            return read_run(site, run_id)
    raise Refused(f"Run {run_id} has already ended, as {run.verdict}.")


def abandon_if_blind(site: Site, run_id: int) -> bool:
    """After Ctrl-C the workflow is often changed, and with no probe a resumed run would mix old answers with new."""
    run = read_run(site, run_id)
    let_go = run.state == State.QUEUED and run.holder is None
    blind = run.answers_done and not (run.revision or run.definition_hash)
    if abandon := bool(let_go and (blind or run.trigger == Trigger.CANDIDATE)):
        cancel_run(site, run_id)
    return abandon

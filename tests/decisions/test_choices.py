"""Baselines, resuming, applying the file, and taking turns."""

from datetime import UTC, datetime, timedelta

import pytest
from qualgate.decisions import continuity
from qualgate.decisions.applying import applying
from qualgate.decisions.baseline import Acceptance, Candidate, choose_baseline
from qualgate.decisions.dispatching import Waiting, next_up
from qualgate.models.results import Deployed

HISTORY = [Candidate(5, "invalid"), Candidate(4, "degraded"), Candidate(3, "no_criteria"), Candidate(2, "pass")]
FIRST = Candidate(1, "degraded")
R1, R2 = Deployed("r1", "a"), Deployed("r2", "a")


@pytest.mark.parametrize(
    ("rule", "runs", "accepted", "baseline"),
    [
        ("last_pass", HISTORY, None, 3),
        ("last_run", HISTORY, None, 4),
        ("pinned", HISTORY, None, None),
        ("last_pass", HISTORY[:2], None, None),
        ("last_run", [Candidate(6, "pending"), *HISTORY[:1]], None, None),
        ("pinned", HISTORY, Acceptance(FIRST, newest_run=1), 1),
        ("last_pass", HISTORY, Acceptance(FIRST, newest_run=5), 1),
        ("last_pass", HISTORY, Acceptance(FIRST, newest_run=3), 1),
        ("last_pass", HISTORY, Acceptance(FIRST, newest_run=2), 3),
        ("last_run", HISTORY, Acceptance(FIRST, newest_run=3), 4),
        ("last_pass", [Candidate(2, "pass", 9, "degraded")], None, 9),
        ("last_pass", [Candidate(3, "pass"), Candidate(2, "pass", 9, "pass")], None, 3),
        ("last_pass", [Candidate(3, "invalid", 9, "pass"), Candidate(2, "pass")], None, 9),
        ("last_pass", [Candidate(3, "degraded", 9, None), Candidate(2, "pass")], None, 2),
        ("pinned", [], Acceptance(Candidate(1, "pass", 9), newest_run=1), 9),
    ],
)
def test_baseline(rule, runs, accepted, baseline):
    assert choose_baseline(rule, runs, accepted) == baseline


NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        (continuity.scoring_overdue(NOON, NOON + timedelta(hours=4, minutes=29), 16200), None),
        (continuity.scoring_overdue(NOON, NOON + timedelta(hours=4, minutes=30), 16200), "scoring_timeout"),
        (continuity.changed_while_scoring(R1, Deployed("r1", "a", ready=False)), None),
        (continuity.changed_while_scoring(Deployed(), Deployed()), None),
        (continuity.changed_while_scoring(R1, R2), "revision_changed"),
        (continuity.changed_while_scoring(R1, Deployed("r1", "b")), "revision_changed"),
        (continuity.cannot_resume(R1, R1, same_settings=True, idle=timedelta()), None),
        (continuity.cannot_resume(R1, R1, same_settings=False, idle=timedelta()), "interrupted"),
        (continuity.cannot_resume(R1, R2, same_settings=True, idle=timedelta()), "interrupted"),
        (continuity.cannot_resume(R1, Deployed("r1", "b"), same_settings=True, idle=timedelta()), "interrupted"),
        (continuity.died_too_often(2, started=True), None),
        (continuity.died_too_often(3, started=True), "interrupted"),
        (continuity.died_too_often(3, started=False), "dispatch_failed"),
        (continuity.results_lost(written=10, found=10), None),
        (continuity.results_lost(written=10, found=9), "data_lost"),
    ],
)
def test_reasons_that_a_run_meets(reason, code):
    assert (reason and reason.code) == code


@pytest.mark.parametrize(
    ("in_file", "last_applied", "stored", "step", "forced"),
    [
        ("a", None, None, "created", "created"),
        ("a", "a", "a", "unchanged", "unchanged"),
        ("b", "a", "a", "updated", "updated"),
        (None, "a", "a", "removed", "removed"),
        ("a", "a", "edited", "kept", "updated"),
        ("a", "a", None, "kept", "created"),
        ("b", "a", "edited", "conflict", "updated"),
        ("b", "a", "b", "unchanged", "unchanged"),
        (None, "a", "edited", "conflict", "removed"),
        (None, None, "made elsewhere", "kept", "kept"),
        ("a", None, "made elsewhere", "conflict", "updated"),
    ],
)
def test_applying(in_file, last_applied, stored, step, forced):
    assert [applying(in_file, last_applied, stored, force) for force in (False, True)] == [step, forced]


def test_runs_of_one_workflow_take_turns_and_rescores_do_not_wait():
    runs = [("a", False), ("a", False), ("b", False), ("b", True), (None, True), (None, False), (None, False)]
    assert next_up(Waiting(number, *run) for number, run in enumerate(runs, 1)) == [1, 6, 7]


def test_a_run_that_waits_for_its_rollout_holds_up_no_other():
    assert next_up([Waiting(1, "a", False, awaits_rollout=True), Waiting(2, "a", False)]) == [2]

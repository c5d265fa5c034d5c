"""What a finished run tells the shell."""

from collections.abc import Iterable
from enum import IntEnum

from ..models.results import Verdict


class Exit(IntEnum):
    PASS = 0
    DEGRADED = 1
    REFUSED = 2
    INVALID = 3
    UNDECIDED = 4


def exit_code(verdict: Verdict, wants_baseline: Iterable[bool], allow_no_baseline: bool) -> Exit:
    """`wants_baseline` has one entry for each check. A policy with none exits 4 whatever the flag."""
    if verdict is Verdict.DEGRADED:
        return Exit.DEGRADED
    if verdict not in (Verdict.PASS, Verdict.NO_CRITERIA):
        return Exit.INVALID
    if any(wants_baseline):
        return Exit.PASS if allow_no_baseline else Exit.UNDECIDED
    return Exit.PASS if verdict is Verdict.PASS else Exit.UNDECIDED

"""What applying the file does to one stored entry."""

from enum import StrEnum
from typing import Any


class Step(StrEnum):
    UNCHANGED = "unchanged"
    CREATED = "created"
    UPDATED = "updated"
    REMOVED = "removed"
    KEPT = "kept"  # Edited elsewhere, and the file has nothing new to say.
    CONFLICT = "conflict"


def applying(in_file: Any, last_applied: Any, stored: Any, force: bool = False) -> Step:
    """Each argument is the entry's body, or None where there is no such entry."""
    if in_file == stored:
        return Step.UNCHANGED
    if in_file == last_applied and (in_file is None or not force):
        return Step.KEPT
    if stored != last_applied and not force:
        return Step.CONFLICT
    if in_file is None:
        return Step.REMOVED
    return Step.CREATED if stored is None else Step.UPDATED

"""Giving up on users' code and patterns that keep running out of time."""

import time
from collections.abc import Callable
from typing import TypeVar

MOST_IN_A_ROW = 5
REST_SECONDS = 120

A = TypeVar("A")
T = TypeVar("T")


class Patience:
    """Or each of a thousand items would cost a whole timeout. After a rest, it is tried again."""

    def __init__(self) -> None:
        self._in_a_row, self._last = 0, 0.0

    @property
    def is_spent(self) -> bool:
        return self._in_a_row >= MOST_IN_A_ROW and time.monotonic() - self._last < REST_SECONDS

    def note(self, timed_out: bool) -> None:
        self._in_a_row, self._last = self._in_a_row + 1 if timed_out else 0, time.monotonic()

    def attempt(self, work: Callable[[A], T], argument: A) -> T:
        """Raises TimeoutError when `work` does, and at once while it is spent."""
        if self.is_spent:
            raise TimeoutError
        try:
            result = work(argument)
        except TimeoutError:
            self.note(timed_out=True)
            raise
        self.note(timed_out=False)
        return result

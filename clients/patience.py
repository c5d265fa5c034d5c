"""Giving up on users' code and patterns that keep running out of time."""

import time

MOST_IN_A_ROW = 5
REST_SECONDS = 120


class Patience:
    """Or each of a thousand items would cost a whole timeout. After a rest, it is tried again."""

    def __init__(self) -> None:
        self._in_a_row, self._last = 0, 0.0

    @property
    def is_spent(self) -> bool:
        return self._in_a_row >= MOST_IN_A_ROW and time.monotonic() - self._last < REST_SECONDS

    def note(self, timed_out: bool) -> None:
        self._in_a_row, self._last = self._in_a_row + 1 if timed_out else 0, time.monotonic()

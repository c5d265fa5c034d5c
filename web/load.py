"""What keeps one sender from taking the whole server: a rate for each actor, and bounded queues."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from ..clients.files import MEGABYTE
from ..models.errors import Overloaded, TooFast

PER_SECOND = 100
BURST = 1000
MOST_HELD = 256 * MEGABYTE


class Rates:
    """A token bucket for each actor, kept as the time at which it is full again."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self._full_at: dict[str, float] = {}

    def take(self, actor: str) -> None:
        now = self.clock()
        full_at = max(now, self._full_at.get(actor, now))
        if (full_at - now) * PER_SECOND > BURST - 0.5:
            raise TooFast(f"You are past the limit of {PER_SECOND} requests a second. Wait, and try again.")
        self._full_at[actor] = full_at + 1 / PER_SECOND


class Room:
    """For the large bodies of all requests together."""

    def __init__(self) -> None:
        self.held = 0

    def take(self, size: int) -> None:
        if self.held + size > MOST_HELD:
            raise Overloaded("Too many large requests are under way. Send this one again.")
        self.held += size


class Gate:
    """A few requests are worked on at once, so that other routes keep their threads."""

    def __init__(self, at_once: int, most_waiting: int) -> None:
        self.working = asyncio.Semaphore(at_once)
        self.places = most_waiting

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        if not self.places:  # 503, because older exporters do not retry a 429.
            raise Overloaded("Too many traces are waiting. Send them again.")
        self.places -= 1
        try:
            yield
        finally:
            self.places += 1


class Load:
    def __init__(self) -> None:
        self.rates, self.room = Rates(), Room()
        self.batches, self.single_traces = Gate(2, 32), Gate(4, 1000)

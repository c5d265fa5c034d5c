"""A service that a run calls many times: its level of concurrency, its pace, and the one layer that retries."""

import asyncio
import random
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import httpx

from ..decisions.pacing import CEILING, LONGEST_WAIT, RETRY_COST, Level, Outage, retry_delay
from ..models.connections import Connection
from ..models.errors import BadInput, CallFailed, Halt
from ..models.text import excerpt
from .http import Http, Listener, Reply
from .references import Redactor
from .refusals import Rejected

T = TypeVar("T")

# A firewall may forbid a few questions of a safety set. Forbidding all of the first ones means a wrong key.
FORBIDDEN_IN_A_ROW = 20


class Remote:
    def __init__(self, label: str, settings: Connection, origin: httpx.URL) -> None:
        self.label = label
        self.redact = Redactor(settings)
        self.level = Level(settings.concurrency or CEILING, settings.concurrency is not None, settings.timeout)
        self._settings = settings
        self._http = Http(origin, settings.timeout)
        self._outage = Outage()
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._turnstile = asyncio.Lock()
        self._last_start = -float("inf")
        self._forbidden: int | None = 0

    async def aclose(self) -> None:
        await self._http.aclose()

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Run `attempt` in a free slot, again if it fails in a way that may pass. It sends through `send`."""
        clock = asyncio.get_running_loop().time
        failures, spent = 0, 0.0
        while True:
            await self._enter()
            began = clock()
            try:
                result = await attempt()
            except CallFailed as failure:
                self._take_note(failure, began, clock(), first_try=not failures)
                failures, spent = failures + 1, spent + RETRY_COST[failure.fault]
                if spent > self._settings.retries:
                    raise CallFailed(self._describe(failure)) from None
                delay = retry_delay(failures, failure.retry_after, random.random())
            else:
                self._outage.succeeded(clock())
                return result
            finally:
                self._leave()
            await asyncio.sleep(delay)

    async def send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: Any, listener: Listener | None = None
    ) -> Reply:
        if self._gap():
            await self._wait_for_turn()
        in_flight = self._in_flight
        try:
            reply = await self._http.send(method, url, headers, body, listener)
        except BadInput as error:
            raise Halt(f"The {self.label} cannot be called: {self.redact.message(str(error))}.") from None
        if reply.status >= 300:
            raise Rejected(reply.status, reply.headers, reply.text("replace"))
        self._forbidden = None
        self.level.succeeded(reply.seconds, in_flight)
        return reply

    def _describe(self, failure: CallFailed) -> str:
        said = f": {failure.said}" if isinstance(failure, Rejected) and failure.said.strip() else ""
        return excerpt(self.redact.message(f"{failure}{said}"), 300)

    def _take_note(self, failure: CallFailed, began: float, now: float, first_try: bool) -> None:
        self.level.failed(failure.fault, self._in_flight - 1)
        self._outage.failed(failure.fault, began, first_try, failure.retry_after)
        if trouble := self._end_of_run(failure, now):
            raise Halt(f"The {self.label} {trouble}: {self._describe(failure)}")

    def _end_of_run(self, failure: CallFailed, now: float) -> str | None:
        if isinstance(failure, Rejected):
            if failure.status == 403 and self._forbidden is not None:
                self._forbidden += 1
            if failure.wrong_key or (self._forbidden or 0) >= FORBIDDEN_IN_A_ROW:
                return "refused the key"
            if failure.quota_spent:
                return "has no quota left"
        if (failure.retry_after or 0) > LONGEST_WAIT:
            return f"asks for a wait of {failure.retry_after:,.0f} s"
        if self._outage.hopeless(now, self._settings.give_up_after):
            return f"has only failed for {self._settings.give_up_after:g} s"
        return None

    def _gap(self) -> float:
        return max(1 / self._settings.rate if self._settings.rate else 0, self._outage.gap(self.level.limit))

    async def _wait_for_turn(self) -> None:
        clock = asyncio.get_running_loop().time
        async with self._turnstile:
            # In short steps, because the gap closes as soon as the service is back.
            while (wait := self._last_start + self._gap() - clock()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(min(wait, 0.25))
            self._last_start = clock()

    async def _enter(self) -> None:
        """A semaphore, first come first served, whose size is the level."""
        if not self._waiting and self._in_flight < int(self.level.limit):
            self._in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._leave()
            raise

    def _leave(self) -> None:
        self._in_flight -= 1
        while self._waiting and self._in_flight < int(self.level.limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                turn.set_result(None)

"""The two ways in which `serve` keeps work going."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from functools import partial

from ..models.errors import QualgateError
from ..models.text import excerpt

Step = Callable[[], Awaitable[object]]

log = logging.getLogger(__name__)


class _Guard:
    """A step outlives its failures, and says so once for each kind of failure."""

    def __init__(self) -> None:
        self._last: dict[Hashable, str] = {}

    async def run(self, name: Hashable, step: Step) -> None:
        try:
            await step()
            self._last.pop(name, None)
        except Exception as error:
            cause = excerpt(
                str(error) if isinstance(error, QualgateError) else repr(getattr(error, "orig", error)), 400
            )
            if self._last.get(name) != cause:
                self._last[name] = cause
                log.warning("%s failed: %s", name, cause, exc_info=log.isEnabledFor(logging.DEBUG))


@asynccontextmanager
async def every(seconds: float, name: str, step: Step, when: Callable[[], bool] = lambda: True) -> AsyncIterator[None]:
    async def loop() -> None:
        guard = _Guard()
        while True:
            if when():
                await guard.run(name, step)
                await asyncio.sleep(seconds)
            else:
                await asyncio.sleep(min(seconds, 0.2))

    task = asyncio.create_task(loop())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class Jobs:
    """At most one of each name at a time, so that a probe or a channel that hangs holds up only itself."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[None]] = {}
        self._guard = _Guard()

    def start(self, name: str, job: Callable[..., Awaitable[object]], *arguments: object) -> None:
        if name not in self._running:
            self._running[name] = task = asyncio.create_task(self._guard.run(name, partial(job, *arguments)))
            task.add_done_callback(lambda _: self._running.pop(name))

    async def finish(self) -> None:
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await self.finish()

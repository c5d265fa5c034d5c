"""Running code that may block or hang, without stalling the run."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Daemon threads, because a function that never returns would keep an executor's process from ending."""

    def __init__(self, at_once: int) -> None:
        self._slots = asyncio.Semaphore(at_once)

    async def run(self, function: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def work() -> None:
            try:
                report, outcome = future.set_result, function()
            except BaseException as error:
                report, outcome = future.set_exception, error
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(deliver, report, outcome)

        def deliver(report: Callable[[Any], None], outcome: Any) -> None:
            if not future.done():
                report(outcome)

        async with self._slots:
            threading.Thread(target=work, daemon=True).start()
            return await future

"""The process of the runner's next flow run, started early: importing Prefect takes longer than a small run does."""

import asyncio
import json
import os
import runpy
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from typing import Any

MODULE = f"{__package__}.spare"
DISMISS = signal.SIGUSR1
"""Ends it while it waits. Once it has a flow run, it takes no notice."""
REFILL_SECONDS = 10
_IMPORTED = ("prefect.flow_engine", "prefect.deployments.steps.core", "..flows.run", "..flows.scoring", "httpx_aiohttp")


class Spare:
    """Seen from the runner."""

    def __init__(self) -> None:
        self._next: asyncio.Task[tuple[Any, AsyncExitStack]] | None = asyncio.create_task(self._start())

    def install(self) -> None:
        """Prefect has no setting for this. The starter's own documentation says to patch its module."""
        from prefect.runner import _starter_engine

        _starter_engine.run_process = self._run  # pyright: ignore[reportPrivateImportUsage]

    async def _start(self) -> tuple[Any, AsyncExitStack]:
        from prefect.utilities.processutils import open_process

        opening = open_process([sys.executable, "-m", MODULE], stdout=None, stderr=None)
        return await (exits := AsyncExitStack()).enter_async_context(opening), exits

    async def _run(
        self, env: dict[str, str], task_status: Any, task_status_handler: Callable[[Any], Any], **_: Any
    ) -> None:
        spare, self._next = self._next, None
        process, exits = await (spare or self._start())
        if process.returncode is not None:
            await exits.aclose()
            process, exits = await self._start()
        async with exits:
            try:
                await process.stdin.send(json.dumps(env).encode() + b"\n")
                task_status.started(task_status_handler(process))
                with suppress(TimeoutError):  # Not at once, or the next one's imports would slow this run.
                    await asyncio.wait_for(process.wait(), REFILL_SECONDS)
            finally:
                self._next = self._next or asyncio.create_task(self._start())
            await process.wait()


def _wait_for_a_flow_run() -> None:
    for name in _IMPORTED:
        import_module(name, __package__)
    if line := sys.stdin.readline():
        signal.signal(DISMISS, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.environ.update(json.loads(line))
        runpy.run_path(import_module("prefect.engine").__file__ or "", run_name="__main__")


if __name__ == "__main__":
    _wait_for_a_flow_run()

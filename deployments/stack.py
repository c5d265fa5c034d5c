"""The local stack: a Prefect server, a runner, and the loops that feed them."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from ..models.errors import Refused, Superseded
from ..services.leases import SERVE, Holder, drop_lease, take_lease, this_process
from ..services.ownership import release
from ..services.recovery import unfinished_runs
from ..services.site import Site
from .environment import LocalPrefect, enter_environment, outside_prefect
from .parts import Part

START_SECONDS = 180

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stack:
    ui_url: str
    local: LocalPrefect | None


def free_port(preferred: int) -> int:
    """`preferred` if nothing listens there, or else any."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except (OSError, OverflowError):
            probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@asynccontextmanager
async def running_stack(site: Site, prefect_port: int) -> AsyncIterator[Stack]:
    """While this is open, every run is a flow run. Unfinished runs go back to the queue when it closes."""
    me, outside = this_process(), outside_prefect()
    local = None if outside else LocalPrefect.of(site, prefect_port)
    ui_url = local.url if local else os.environ.get("PREFECT_UI_URL") or _without_login(outside or "")
    if not take_lease(site, SERVE, me, {"ui_url": ui_url}):
        raise Refused("`qualgate serve` is already running on this database.")
    async with AsyncExitStack() as stack:
        stack.callback(drop_lease, site, SERVE, me)
        await stack.enter_async_context(_every(5, lambda: asyncio.to_thread(_renew, site, me, ui_url)))
        enter_environment(site, local)
        logs, parts = site.make_home().absolute() / "logs", []
        logs.mkdir(exist_ok=True)
        if local:
            parts.append(server := Part("server", _fresh(logs / "prefect-server.log"), str(local.port)))
            stack.push_async_callback(asyncio.to_thread, server.stop)
        # Only now, with its settings in place, and while the server starts.
        from prefect.client.orchestration import get_client

        from .dispatch import Dispatcher
        from .flow_runs import deployment, require_reachable

        if local:
            await _wait_until_up(parts[0], local)
        client = await stack.enter_async_context(get_client())
        await require_reachable(client)
        parts.append(runner := Part("runner", _fresh(logs / "runner.log")))
        stack.push_async_callback(asyncio.to_thread, runner.stop)
        dispatcher = Dispatcher(site, client, await deployment().aapply())
        stack.callback(_release_flow_runs, site)
        await stack.enter_async_context(_every(0.1, dispatcher.dispatch))
        await stack.enter_async_context(_every(2, dispatcher.reconcile))
        await stack.enter_async_context(_every(2, lambda: asyncio.to_thread(_restart_dead, parts)))
        yield Stack(ui_url, local)


def _without_login(api_url: str) -> str:
    return str(httpx.URL(api_url).copy_with(username=None, password=None)).rstrip("/").removesuffix("/api")


def _fresh(log_file: Path) -> Path:
    """Keeps the log of the last start, and no older one."""
    if log_file.exists():
        log_file.replace(log_file.with_suffix(".previous.log"))
    return log_file


def _renew(site: Site, me: Holder, ui_url: str) -> None:
    if not take_lease(site, SERVE, me, {"ui_url": ui_url}):
        raise Refused("Another `qualgate serve` has taken over this database.")


def _restart_dead(parts: list[Part]) -> None:
    for part in parts:
        if not part.alive:
            log.warning("The Prefect %s ended, and is started again. Its log: %s", part.name, part.log_file)
            part.stop()
            part.start()


def _release_flow_runs(site: Site) -> None:
    """Before the runner stops their processes, so that it does not count as a death."""
    while runs := [run for run in unfinished_runs(site) if run.flow_run_id]:
        with suppress(Superseded):
            release(site, runs[0].id, runs[0].attempt)


async def _wait_until_up(server: Part, local: LocalPrefect) -> None:
    user, _, password = local.login().partition(":")
    async with httpx.AsyncClient(auth=(user, password), trust_env=False) as client:
        for _ in range(START_SECONDS * 5):
            if not server.alive:
                break
            with suppress(httpx.TransportError):
                if (await client.get(f"{local.url}/api/admin/version")).is_success:
                    return
            await asyncio.sleep(0.2)
    raise Refused(f"The Prefect server did not start on port {local.port}. Its log: {server.log_file}")


@asynccontextmanager
async def _every(seconds: float, step: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """A loop outlives a failing step, and says so once for each kind of failure."""

    async def loop() -> None:
        last = None
        while True:
            try:
                await step()
                last = None
            except Exception as error:
                if last != (last := repr(getattr(error, "orig", error))):
                    log.warning("%s", last)
            await asyncio.sleep(seconds)

    task = asyncio.create_task(loop())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])

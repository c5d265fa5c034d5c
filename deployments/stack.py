"""All that `serve` keeps running beside its API: a Prefect server and a runner where it needs them, and the loops."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx

from ..models.errors import Refused, Superseded
from ..services.erasing import drop_expired_traces
from ..services.ownership import release
from ..services.recovery import unfinished_runs
from ..services.rule_watch import watch_rules
from ..services.site import SYSTEM, Site
from .duties import deliver_notices, match_traces, poll_triggers, watch_rollouts
from .environment import LocalPrefect, enter_environment, outside_prefect
from .leading import Leadership
from .loops import Jobs, every
from .parts import Part

T = TypeVar("T")

POLL_SECONDS = 15
LOCAL_START_SECONDS = 180
OUTSIDE_START_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stack:
    ui_url: str
    local: LocalPrefect | None
    workers: bool = False
    """Flow runs go to a work pool instead of a runner, and any number of `serve` may be up."""
    poll_seconds: float = POLL_SECONDS

    @classmethod
    def of(cls, site: Site, prefect_port: int, workers: bool = False, poll_seconds: float = POLL_SECONDS) -> "Stack":
        if outside := outside_prefect():
            return cls(os.environ.get("PREFECT_UI_URL") or _without_login(outside), None, workers, poll_seconds)
        if workers:
            raise Refused("--workers needs a Prefect server of your own. Set PREFECT_API_URL.")
        local = LocalPrefect.of(site, prefect_port)
        return cls(local.url, local, workers, poll_seconds)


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
async def leading(site: Site, stack: Stack) -> AsyncIterator[Leadership]:
    """From here on, `run` leaves its run to `serve`."""
    leadership = Leadership(site, stack.ui_url)
    if not await leadership.renew() and not stack.workers:
        raise Refused("`qualgate serve` is already running on this database. To run several, give each --workers.")
    try:
        async with every(2, "Renewing the lease", leadership.renew):
            yield leadership
    finally:
        leadership.step_down()


@asynccontextmanager
async def running_stack(
    site: Site, stack: Stack, leadership: Leadership, intake_is_full: Callable[[], bool] = lambda: False
) -> AsyncIterator[None]:
    """While this is open, every run is a flow run. A runner's unfinished runs go back to the queue when it closes."""
    site = site.acting_as(SYSTEM)
    enter_environment(site, stack.local)
    async with AsyncExitStack() as exits:

        async def loop(seconds: float, name: str, step: Callable[[], Awaitable[object]]) -> None:
            await exits.enter_async_context(every(seconds, name, step, when=leadership.leads))

        parts = []
        if stack.local:
            parts.append(_start(exits, site, "server", str(stack.local.port)))
        jobs = await exits.enter_async_context(aclosing(Jobs()))
        await loop(0.1, "Watching rollouts", partial(watch_rollouts, site, jobs))
        await loop(0.5, "Reading the outbox", partial(deliver_notices, site, jobs))
        await loop(0.3, "Matching traces", partial(match_traces, site, intake_is_full))
        await loop(stack.poll_seconds, "Watching rules", lambda: asyncio.to_thread(watch_rules, site))
        await loop(3600, "Dropping expired traces", lambda: asyncio.to_thread(drop_expired_traces, site))
        # Only now, with its settings in place, and while the server starts.
        from prefect.client.orchestration import get_client

        from .dispatch import Dispatcher
        from .drains import Drains
        from .events import catch_up_on_events
        from .flow_runs import CALL_SECONDS, FOR_RUNNER, FOR_WORKERS, Deployments, require_reachable
        from .reconciling import Reconciler
        from .schedules import Schedules

        if stack.local:
            await _wait_until_up(parts[0], stack.local)
        client = await exits.enter_async_context(get_client())
        await _patiently(partial(require_reachable, client))
        find = partial(Deployments.find, client, FOR_WORKERS if stack.workers else FOR_RUNNER)
        runner_since = None if stack.workers else site.now()
        if not stack.workers:
            with suppress(Refused):  # On a first start there is nothing to have missed.
                await Schedules(site, client, await find()).drop_missed()
            parts.append(_start(exits, site, "runner"))
            exits.callback(_release_flow_runs, site)
        deployments = await _patiently(find, quiet=not stack.workers)
        schedules = Schedules(site, client, deployments)
        reconciler = Reconciler(site, client, deployments, runner_since)

        async def look_at_prefect() -> None:
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    await deployments.refresh(client)
                leadership.prefect_answers = True
            except Exception:
                leadership.prefect_answers = False
                raise
            schedules.look_again()

        leadership.prefect_answers = True
        await leadership.renew()
        await exits.enter_async_context(every(5, "Reaching Prefect", look_at_prefect))
        await exits.enter_async_context(every(2, "Restarting Prefect", lambda: asyncio.to_thread(_restart_dead, parts)))
        await loop(0.1, "Dispatching", Dispatcher(site, client, deployments).dispatch)
        await loop(1, "Dispatching trace scores", Drains(site, client, deployments, stack.workers).dispatch)
        await loop(2, "Reconciling", reconciler.reconcile)
        await loop(1, "Writing schedules", schedules.follow_edits)
        await loop(stack.poll_seconds, "Polling", partial(poll_triggers, site, jobs))
        await loop(stack.poll_seconds, "Reading Prefect's events", partial(catch_up_on_events, site, client))
        await loop(POLL_SECONDS, "Dropping missed ticks", schedules.drop_missed)
        await loop(POLL_SECONDS, "Ending stray flow runs", reconciler.end_strays)
        yield


def _without_login(api_url: str) -> str:
    return str(httpx.URL(api_url).copy_with(username=None, password=None)).rstrip("/").removesuffix("/api")


def _start(exits: AsyncExitStack, site: Site, name: str, *arguments: str) -> Part:
    logs = site.make_home().absolute() / "logs"
    logs.mkdir(exist_ok=True)
    part = Part(name, _fresh(logs / f"prefect-{name}.log"), *arguments)
    exits.push_async_callback(asyncio.to_thread, part.stop)
    return part


def _fresh(log_file: Path) -> Path:
    """Keeps the log of the last start, and no older one."""
    if log_file.exists():
        log_file.replace(log_file.with_suffix(".previous.log"))
    return log_file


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


async def _patiently(step: Callable[[], Awaitable[T]], quiet: bool = False) -> T:
    """The parts of an installation start in any order."""
    deadline = time.monotonic() + OUTSIDE_START_SECONDS
    while True:
        try:
            return await step()
        except Refused as refusal:
            if time.monotonic() > deadline:
                raise
            if not quiet:
                log.warning("Waiting up to %s s: %s", OUTSIDE_START_SECONDS, refusal)
            quiet = True
        await asyncio.sleep(0.3)


async def _wait_until_up(server: Part, local: LocalPrefect) -> None:
    user, _, password = local.login().partition(":")
    async with httpx.AsyncClient(auth=(user, password), trust_env=False) as client:
        for _ in range(LOCAL_START_SECONDS * 5):
            if not server.alive:
                break
            with suppress(httpx.TransportError):
                if (await client.get(f"{local.url}/api/admin/version")).is_success:
                    return
            await asyncio.sleep(0.2)
    raise Refused(f"The Prefect server did not start on port {local.port}. Its log: {server.log_file}")

"""`qualgate serve` and `qualgate worker`."""

import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import Refused
from .logs import LogFormat, start_logging
from .options import Config, site_at
from .project import apply_and_tell
from .terminal import aside, say

if TYPE_CHECKING:
    from ..deployments.stack import Stack
    from ..services.site import Site

API_PORT = 8600
PREFECT_PORT = 4200


def serve(
    config: Config = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the console and the API.")] = API_PORT,
    host: Annotated[str, typer.Option(help="Of the console and the API. Prefect stays on loopback.")] = "127.0.0.1",
    public_url: Annotated[
        str | None, typer.Option(envvar="QUALGATE_PUBLIC_URL", help="What the links in alerts start with.")
    ] = None,
    prefect_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"By default {PREFECT_PORT}, or any if that is taken.")
    ] = None,
    workers: Annotated[bool, typer.Option("--workers", help="Leave runs to `qualgate worker` processes.")] = False,
    poll: Annotated[float, typer.Option(min=0.5, max=3600, help="Seconds between looks for a change.")] = 15,
    log_format: Annotated[LogFormat | None, typer.Option(help="By default json, and text in a terminal.")] = None,
) -> None:
    """Apply the file, then run the console, the API, the triggers and the alerts, with a Prefect server and runner."""
    from ..clients.references import unset_references
    from ..deployments.stack import Stack, free_port
    from ..services.project import load_project
    from ..services.settings import stored_config
    from ..services.site_values import set_public_url

    site = site_at(config)
    project = load_project(site.config) if config or site.config.exists() else None
    if prefect_port and free_port(prefect_port) != prefect_port:
        raise Refused(f"Port {prefect_port} is taken. Choose another with --prefect-port.")
    stack = Stack.of(site, prefect_port or free_port(PREFECT_PORT), workers, poll)
    with listen(host, port) as listener:
        if project:
            apply_and_tell(site, project)
        elif site.is_new:
            aside(
                f"There is no {site.config} here, so Qualgate starts empty, in {site.home}. Set it up in the console."
            )
        if unset := unset_references(stored_config(site)):
            aside(f"Note: this process lacks {', '.join(unset)}, which the settings refer to.")
        set_public_url(site, public_url or address_of(listener), given=bool(public_url))
        start_logging(log_format)
        until_stopped(_serve(site, stack, listener))
    say("Stopped.")


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        hint = "Is `serve` already up? --port chooses another."
        raise Refused(f"Cannot listen on {host}, port {port}: {error.strerror}. {hint}") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"


async def _serve(site: "Site", stack: "Stack", listener: socket.socket) -> None:
    import asyncio

    from ..deployments.stack import leading, running_stack
    from ..services.passwords import first_link
    from ..services.pausing import current_pause
    from ..web.app import create_app, serving

    app = create_app(site, stack.ui_url)
    async with leading(site, stack) as leadership, serving(app, listener):
        say("Starting Prefect ..." if stack.local else "Reaching Prefect ...")
        async with running_stack(site, stack, leadership, app.state.load.batches.working.locked):
            say(f"Qualgate is up on {address_of(listener)}. Ctrl-C stops it.", "bold")
            say_where(stack)
            if link := first_link(site):
                say(f"Open this once, to make the first administrator: {link}", "bold")
            if current_pause(site):
                say("The site is paused. `qualgate resume` ends the pause.", "yellow")
            await asyncio.Event().wait()


def worker(
    config: Config = None,
    name: Annotated[str | None, typer.Option(help="Its name in the Prefect UI.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Runs at a time.")] = 5,
) -> None:
    """Carry out runs for `serve --workers`, from the Prefect work pool `qualgate`."""
    from ..deployments.workers import run_worker

    until_stopped(run_worker(site_at(config), name, limit))


def say_where(stack: "Stack") -> None:
    say(f"Prefect UI: {stack.ui_url}")
    if stack.local:
        # A log file is no place for it.
        say(f"Its password: {stack.local.login() if sys.stdout.isatty() else f'the line in {stack.local.login_file}'}")


def until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """The first signal cancels `work`, so that it stops what it started. Later ones change nothing."""
    import asyncio

    async def main() -> None:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Leave nohup its meaning.
                asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())

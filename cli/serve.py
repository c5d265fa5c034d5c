"""`qualgate serve`."""

import logging
import signal
import socket
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..models.errors import Refused
from .options import Config, site_at
from .project import apply_and_tell
from .terminal import aside, say

if TYPE_CHECKING:
    from ..deployments.stack import Stack
    from ..services.site import Site

PREFECT_PORT = 4200


def serve(
    config: Config = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Answers /healthz, and leads to the Prefect UI.")] = 8600,
    prefect_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"By default {PREFECT_PORT}, or any if that is taken.")
    ] = None,
) -> None:
    """Apply the file, then run a Prefect server and runner. While they are up, every run is a flow run."""
    from ..clients.references import unset_references
    from ..deployments.stack import free_port
    from ..services.project import load_project

    site = site_at(config)
    project = load_project(site.config)
    if prefect_port and free_port(prefect_port) != prefect_port:
        raise Refused(f"Port {prefect_port} is taken. Choose another with --prefect-port.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise Refused(f"Cannot listen on port {port}. Is `serve` already up? --port chooses another.") from None
    with listener:
        apply_and_tell(site, project)
        if unset := unset_references(project.config):
            aside(f"Note: runs take their environment from this process, which lacks {', '.join(unset)}.")
        until_stopped(_serve(site, listener, prefect_port or free_port(PREFECT_PORT)))
    say("Stopped.")


async def _serve(site: "Site", listener: socket.socket, prefect_port: int) -> None:
    import asyncio

    from ..deployments.stack import running_stack
    from ..web.app import create_app, serving

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log = logging.getLogger("qualgate")
    log.handlers, log.propagate = [handler], False
    log.setLevel(log.level or logging.INFO)
    say("Starting Prefect ...")
    async with running_stack(site, prefect_port) as stack, serving(create_app(stack.ui_url), listener):
        say(f"Qualgate is up on http://127.0.0.1:{listener.getsockname()[1]}. Ctrl-C stops it.", "bold")
        say_where(stack)
        await asyncio.Event().wait()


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

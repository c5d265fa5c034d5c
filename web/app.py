"""The HTTP side of `serve`."""

import asyncio
import socket
import warnings
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request, Response
from prometheus_client import CollectorRegistry
from pydantic.warnings import UnsupportedFieldAttributeWarning

from ..models.access import NOBODY
from ..services.site import Site
from .api import access, alerts, deploys, golden, intake, reports, runs, settings, suites, traces, trials, trust
from .api import site as whole_site
from .console.pages import error_page
from .console.routers import CONSOLE
from .errors import HANDLED, error_reply, failure_of
from .load import Load
from .observing import Observing

_ROUTERS = (
    *(intake.routes, runs.routes, deploys.intake, deploys.signed, deploys.routes, alerts.routes, alerts.admin),
    *(settings.routes, settings.admin, suites.routes, golden.routes, golden.admin, trials.routes, reports.routes),
    *(traces.routes, traces.admin, trust.routes, access.routes, access.admin),
    *(whole_site.health, whole_site.monitoring, whole_site.routes, whole_site.admin),
    *CONSOLE,
)


async def _refuse(request: Request, error: Exception) -> Response:
    in_browser = "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/")
    return (error_page if in_browser else error_reply)(request, failure_of(error))


def create_app(site: Site, prefect_url: str) -> FastAPI:
    # FastAPI silences this while it builds a body's validator, but those of the settings are built on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="Qualgate",
        version=version("qualgate"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site, app.state.registry = site.acting_as(NOBODY), CollectorRegistry()
    app.state.load, app.state.prefect_url = Load(), prefect_url
    app.add_middleware(Observing, app.state.registry)
    for kind in HANDLED:
        app.exception_handler(kind)(_refuse)
    for router in _ROUTERS:
        app.include_router(router)
    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`serve` handles them, since it has more than this to stop."""
        yield


@asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    # asyncio sets this only on sockets of its own making. Without it, a reply's body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(
        uvicorn.Config(app, log_config=None, log_level="warning", server_header=False, timeout_graceful_shutdown=3)
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task

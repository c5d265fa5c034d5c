"""The HTTP side of `serve`."""

import asyncio
import socket
import warnings
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from prometheus_client import CollectorRegistry
from pydantic.warnings import UnsupportedFieldAttributeWarning

from ..models.access import NOBODY
from ..services.history import flow_run_of
from ..services.site import Site
from .api import access, alerts, deploys, intake, reports, runs, settings, suites, traces
from .api import site as whole_site
from .errors import handle_errors
from .observing import Observing

_ROUTERS = (
    *(runs.routes, deploys.intake, deploys.signed, deploys.routes, alerts.routes, alerts.admin),
    *(
        settings.routes,
        settings.admin,
        suites.routes,
        reports.routes,
        intake.routes,
        traces.routes,
        traces.admin,
        access.routes,
        access.admin,
    ),
    *(whole_site.health, whole_site.monitoring, whole_site.routes, whole_site.admin),
)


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
    app.state.intake = intake.Gate()
    app.add_middleware(Observing, app.state.registry)
    handle_errors(app)
    for router in _ROUTERS:
        app.include_router(router)

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse(prefect_url)

    @app.get("/runs/{run_id}", include_in_schema=False)
    def run_page(run_id: int) -> RedirectResponse:
        """Where an alert's link leads. Prefect asks for its own login."""
        flow_run = flow_run_of(site, run_id)
        return RedirectResponse(f"{prefect_url}/runs/flow-run/{flow_run}" if flow_run else prefect_url)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`serve` handles them, since it has more than this to stop."""
        yield


@asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    server = _Server(
        uvicorn.Config(app, log_config=None, log_level="warning", server_header=False, timeout_graceful_shutdown=3)
    )
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task

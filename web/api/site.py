"""Health, figures for monitoring, and the pause."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...models.fields import Line, Settings
from ...services import pausing
from ...services.figures import Figure, figures, readiness
from ..routing import Acting, AdminRoute, MemberRoute, OpenRoute, router

health, monitoring = router(OpenRoute, "site", prefix=""), router(MemberRoute, "site", prefix="")
routes, admin = router(MemberRoute, "site"), router(AdminRoute, "site")


class Pausing(Settings):
    reason: Line | None = None


class _Figures(Collector):
    def __init__(self, found: list[Figure]) -> None:
        self._found = found

    def collect(self) -> Iterator[Metric]:
        for figure in self._found:
            kind = CounterMetricFamily if figure.kind == "counter" else GaugeMetricFamily
            family = kind(f"qualgate_{figure.name}", figure.meaning, labels=figure.labels)
            for labels, value in figure.samples:
                family.add_metric(labels, value)
            yield family


@health.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers. It takes deploy events from now on, even while Prefect is still starting."""
    return {"status": "ok"}


@health.get("/readyz", responses={503: {"description": "Some part is not ready.", "model": dict[str, Any]}})
def ready(site: Acting, response: Response) -> dict[str, Any]:
    """The database and Prefect answer, and some `serve` runs the loops."""
    parts = readiness(site)
    response.status_code = 200 if all(parts.values()) else 503
    return {"status": "ok" if all(parts.values()) else "not_ready", **parts}


@monitoring.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(site: Acting, request: Request) -> Response:
    """For Prometheus, about the policies that the token may see."""
    text = generate_latest(_Figures(figures(site))) + generate_latest(request.app.state.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@routes.get("/pause")
def read_pause(site: Acting) -> dict[str, Any]:
    pause = pausing.current_pause(site)
    return {"paused": pause is not None, **(pause or {})}


@admin.put("/pause")
def pause(site: Acting, given: Pausing | None = None) -> dict[str, Any]:
    """Stop all runs. Settings can still be saved."""
    pausing.pause(site, (given and given.reason) or "")
    return read_pause(site)


@admin.delete("/pause")
def resume(site: Acting) -> dict[str, Any]:
    pausing.resume(site)
    return read_pause(site)

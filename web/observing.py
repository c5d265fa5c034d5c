"""A log line and a count for each request. Neither holds a query, a header or a body."""

import logging
import time

from prometheus_client import CollectorRegistry, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLLED = ("/healthz", "/readyz", "/metrics", "/v1/traces", "/api/public/otel/v1/traces", "/api/traces")
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]

log = logging.getLogger(__name__)


class Observing:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        labels, buckets = ("method", "route", "status"), (0.01, 0.05, 0.25, 1, 5)
        self._seconds = Histogram(
            "qualgate_http_request_seconds", "Requests to this process.", labels, buckets=buckets, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"]]
                message["headers"] += (each for each in _HEADERS if each[0] not in dict(message["headers"]))
            await send(message)

        try:
            return await self._app(scope, receive, sending)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route, site = getattr(scope.get("route"), "path", "other"), scope.get("state", {}).get("site")
        self._seconds.labels(method, route, status).observe(seconds)
        level = logging.DEBUG if route in _POLLED and status in (200, 503) else logging.INFO
        fields = {"status": status, "ms": round(1000 * seconds, 1), "actor": site and site.actor.name}
        log.log(level, "%s %s", method, scope["path"][:200], extra={"fields": fields})

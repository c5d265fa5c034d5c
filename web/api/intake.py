"""Trace intake. 200 means stored."""

import asyncio
import secrets
from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue

from ...clients import otlp
from ...clients.files import MEGABYTE
from ...models.errors import BadInput, Overloaded
from ...models.fields import Label, Settings
from ...models.text import digest, to_json
from ...services.intake import store_spans
from ...services.site import Site
from ..bodies import read_body
from ..routing import Acting, IntakeRoute, router

MOST_BYTES = 64 * MEGABYTE
MOST_WAITING = 32
_BODY = {"requestBody": {"content": {kind: {"schema": {}} for kind in ("application/x-protobuf", "application/json")}}}

routes = router(IntakeRoute, "traces", prefix="")


class Gate:
    """Two requests are worked on at once, so that other routes keep their threads. Past a queue, senders must wait."""

    def __init__(self) -> None:
        self.waiting = 0
        self.working = asyncio.Semaphore(2)


class PlainTrace(Settings):
    workflow: Label | None = None
    """May be left out with a token that is for one workflow."""
    id: Label | None = None
    """Your own. It becomes the name and the message id. Sending the same trace again changes nothing."""
    question: str
    answer: str
    contexts: list[str] | None = None
    files: list[str] = Field(default_factory=list)
    """The text of what the user uploaded."""
    ground_truth: str | None = None
    model: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    tags: list[str] = Field(default_factory=list)
    seconds: Annotated[float, Field(ge=0, le=10**6)] = 0
    metadata: dict[str, JsonValue] = Field(default_factory=dict)


def _store(site: Site, data: bytes, as_json: bool) -> bytes:
    store_spans(site, batch := otlp.read_json(data) if as_json else otlp.read_protobuf(data))
    return batch.reply(as_json)


@routes.post("/v1/traces", response_class=Response, openapi_extra=_BODY)
@routes.post("/api/public/otel/v1/traces", response_class=Response, openapi_extra=_BODY, name="take_langfuse_traces")
async def take_traces(site: Acting, request: Request) -> Response:
    """OTLP/HTTP, in protobuf or JSON, with gzip or without."""
    gate: Gate = request.app.state.intake
    if gate.waiting >= MOST_WAITING:  # 503, because older exporters do not retry a 429.
        raise Overloaded("Too many traces are waiting. Send them again.")
    as_json = "protobuf" not in request.headers.get("content-type", "")
    gate.waiting += 1
    try:
        data = await read_body(request, MOST_BYTES, gzip=True)
        async with gate.working:
            reply = await run_in_threadpool(_store, site, data, as_json)
    finally:
        gate.waiting -= 1
    return Response(reply, media_type="application/json" if as_json else "application/x-protobuf")


@routes.post("/api/traces")
def take_plain_trace(site: Acting, trace: PlainTrace) -> dict[str, str]:
    """One question and its answer, for an application without OpenTelemetry."""
    if not (workflow := site.actor.workflow or trace.workflow):
        raise BadInput("workflow: is required")
    metadata = trace.metadata | {
        key: value for key, value in (("uploaded_files", trace.files), ("ground_truth", trace.ground_truth)) if value
    }
    metadata |= {"message_id": trace.id} if trace.id else {}
    attributes: dict[str, Any] = {"openinference.span.kind": "CHAIN", "metadata": metadata, "tag.tags": trace.tags}
    attributes |= {
        "input.value": to_json(trace.question),
        "output.value": to_json(trace.answer),
        "llm.model_name": trace.model,
    }
    attributes |= {
        "gen_ai.retrieval.documents": trace.contexts,
        "user.id": trace.user_id,
        "session.id": trace.session_id,
    }
    end, trace_id = (
        int(site.now().timestamp() * 1e9),
        digest([trace.id, trace.question, trace.answer])[:32] if trace.id else secrets.token_hex(16),
    )
    body = {
        "name": trace.id or "request",
        "parent": "",
        "flags": 0,
        "start": end - int(trace.seconds * 1e9),
        "end": end,
        "error": False,
    }
    (batch := otlp.Batch()).add({"service.name": workflow}, trace_id, "1" * 16, body | {"attributes": attributes})
    store_spans(site, batch)
    if batch.rejected:
        raise BadInput(batch.cause)
    return {"trace_id": trace_id}

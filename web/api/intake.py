"""Trace intake. 200 means stored."""

import secrets
from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, JsonValue

from ...clients import otlp
from ...clients.files import MEGABYTE
from ...models.errors import BadInput
from ...models.fields import Label, Settings
from ...models.text import digest, to_json
from ...services.intake import store_spans
from ...services.site import Site
from ..bodies import encoding_of, read_body, unzipped
from ..load import Gate
from ..routing import Acting, IntakeRoute, router

MOST_BYTES = 64 * MEGABYTE
_BODY = {"requestBody": {"content": {kind: {"schema": {}} for kind in ("application/x-protobuf", "application/json")}}}

routes = router(IntakeRoute, "traces", prefix="")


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


def _store(site: Site, data: bytes, as_json: bool, gzip: bool) -> bytes:
    data = unzipped(data, MOST_BYTES) if gzip else data
    store_spans(site, batch := otlp.read_json(data) if as_json else otlp.read_protobuf(data))
    return batch.reply(as_json)


@routes.post("/v1/traces", response_class=Response, openapi_extra=_BODY)
@routes.post("/api/public/otel/v1/traces", response_class=Response, openapi_extra=_BODY, name="take_langfuse_traces")
async def take_traces(site: Acting, request: Request) -> Response:
    """OTLP/HTTP, in protobuf or JSON, with gzip or without."""
    gate: Gate = request.app.state.load.batches
    as_json = "protobuf" not in request.headers.get("content-type", "")
    async with gate.place():
        data = await read_body(request, MOST_BYTES, gzip=True)
        async with gate.working:
            reply = await run_in_threadpool(_store, site, data, as_json, encoding_of(request) == "gzip")
    return Response(reply, media_type="application/json" if as_json else "application/x-protobuf")


@routes.post("/api/traces")
async def take_plain_trace(site: Acting, trace: PlainTrace, request: Request) -> dict[str, str]:
    """One question and its answer, for an application without OpenTelemetry."""
    gate: Gate = request.app.state.load.single_traces
    async with gate.place(), gate.working:
        return await run_in_threadpool(_store_plain, site, trace)


def _store_plain(site: Site, trace: PlainTrace) -> dict[str, str]:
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
    (batch := otlp.Batch()).add(
        otlp.Resource({"service.name": workflow}), trace_id, "1" * 16, body | {"attributes": attributes}
    )
    store_spans(site, batch)
    if batch.rejected:
        raise BadInput(batch.cause)
    return {"trace_id": trace_id}

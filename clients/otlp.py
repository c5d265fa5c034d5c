"""OTLP trace requests, in protobuf and in JSON, as spans. One bad span costs only itself."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from ..models.errors import BadInput, TooLarge
from ..models.text import excerpt, storable
from ..models.traces import Span

MOST_SPANS = 100_000
# Decoding takes memory by the part, however short. In protobuf, a short one is a field's tag and a length under 9.
MOST_SHORT_PARTS = 1_500_000
MOST_VALUES = 8_000_000
_TAGS = b"\x0a\x12\x1a\x22\x2a\x32\x4a\x5a\x6a\x7a"
_KINDS_OF_BYTE = b"".join(b"t" if byte in _TAGS else b"s" if byte < 9 else b" " for byte in range(256))
_KEPT_OF_A_RESOURCE = ("service.version", "host.name", "deployment.environment.name", "langfuse.release")
_IDS = re.compile("(?!0{32})[0-9a-f]{32} (?!0{16})[0-9a-f]{16} ([0-9a-f]{16})?")
_ERROR = (2, "STATUS_CODE_ERROR")


class Resource:
    def __init__(self, attributes: dict[str, Any]) -> None:
        self.service = storable(str(attributes.get("service.name") or "unknown_service")[:200])
        self.kept = {key: attributes[key] for key in _KEPT_OF_A_RESOURCE if key in attributes}


@dataclass
class Batch:
    spans: list[Span] = field(default_factory=list)
    rejected: int = 0
    cause: str = ""

    def reject(self, count: int, cause: str) -> None:
        self.rejected += count
        self.cause = self.cause or cause

    def add(self, resource: Resource, trace_id: str, span_id: str, body: dict[str, Any]) -> None:
        if not _IDS.fullmatch(f"{trace_id} {span_id} {body['parent']}"):
            raise ValueError("its trace id is not 32 hex digits, or a span id is not 16")
        body["parent"] = body["parent"] if body["parent"].strip("0") else ""
        body["resource"] = resource.kept
        self.spans.append(Span(resource.service, trace_id, span_id, body))

    def reply(self, as_json: bool) -> bytes:
        if as_json:
            partial = {"rejectedSpans": str(self.rejected), "errorMessage": self.cause}
            return json.dumps({"partialSuccess": partial} if self.rejected else {}).encode()
        reply = ExportTraceServiceResponse()
        if self.rejected:
            reply.partial_success.rejected_spans, reply.partial_success.error_message = (
                self.rejected,
                storable(self.cause),
            )
        return reply.SerializeToString()


def _require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooLarge(f"The body has more than the limit of {most:,} {what}. Send smaller batches.")


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _proto_value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_proto_value(each) for each in value.array_value.values]
        case "kvlist_value":
            return _proto_attributes(value.kvlist_value.values)
        case "double_value":
            return _finite(value.double_value)
        case "string_value" | "int_value" | "bool_value" as kind:
            return getattr(value, kind)
    return None


def _proto_attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or _proto_value(pair.value) for pair in pairs[:]}  # A slice is quicker.


def read_protobuf(data: bytes) -> Batch:
    _require_few(data.translate(_KINDS_OF_BYTE).count(b"ts"), MOST_SHORT_PARTS, "short fields")
    batch = Batch()
    try:
        request = ExportTraceServiceRequest.FromString(data)
    except DecodeError as error:
        raise BadInput(f"The body is not an OTLP trace request: {error}") from None
    _require_few(len(request.resource_spans), MOST_SPANS, "spans")
    scopes = (scope for group in request.resource_spans for scope in group.scope_spans)
    _require_few(sum(len(scope.spans) for scope in scopes), MOST_SPANS, "spans")
    for group in request.resource_spans:
        resource = Resource(_proto_attributes(group.resource.attributes))
        for span in (span for scope in group.scope_spans for span in scope.spans):
            body = {
                "name": span.name,
                "parent": span.parent_span_id.hex(),
                "flags": span.flags,
                "start": span.start_time_unix_nano,
                "end": span.end_time_unix_nano,
                "error": span.status.code in _ERROR,
                "attributes": _proto_attributes(span.attributes),
            }
            try:
                batch.add(resource, span.trace_id.hex(), span.span_id.hex(), body)
            except ValueError as error:
                batch.reject(1, f"A span was left out: {error}.")
    return batch


def _text(value: Any) -> str:
    """Unlike protobuf, JSON can hold half a surrogate pair."""
    return storable(str(value))


_JSON_VALUES: dict[str, Callable[[Any], Any]] = {
    "stringValue": _text,
    "boolValue": bool,
    "intValue": int,
    "doubleValue": lambda value: _finite(float(value)),
    "arrayValue": lambda value: [_json_value(each) for each in value.get("values") or ()],
    "kvlistValue": lambda value: _json_attributes(value.get("values")),
}


def _json_value(value: Any) -> Any:
    return next((_JSON_VALUES[kind](inner) for kind, inner in (value or {}).items() if kind in _JSON_VALUES), None)


def _json_attributes(pairs: Any) -> dict[str, Any]:
    return {_text(pair["key"]): _json_value(pair.get("value")) for pair in pairs or ()}


_MALFORMED = (ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError)


def _json_spans(request: Any) -> Iterator[tuple[Resource, Any]]:
    if "resource_spans" in request:
        raise ValueError("its keys must be in lowerCamelCase, such as resourceSpans")
    for group in request.get("resourceSpans") or ():
        resource = Resource(_json_attributes((group.get("resource") or {}).get("attributes")))
        yield from ((resource, span) for scope in group.get("scopeSpans") or () for span in scope.get("spans") or ())


def read_json(data: bytes) -> Batch:
    _require_few(sum(map(data.count, b"[{,")), MOST_VALUES, "brackets and commas")
    batch = Batch()
    try:
        found = list(islice(_json_spans(json.loads(data)), MOST_SPANS + 1))
    except _MALFORMED as error:
        raise BadInput(f"The body is not an OTLP trace request in JSON: {excerpt(str(error))}") from None
    _require_few(len(found), MOST_SPANS, "spans")
    for resource, span in found:
        try:
            numbers = {"flags": "flags", "start": "startTimeUnixNano", "end": "endTimeUnixNano"}
            body: dict[str, Any] = {name: int(span.get(key) or 0) % 2**64 for name, key in numbers.items()}
            body |= {"name": _text(span.get("name") or ""), "parent": (span.get("parentSpanId") or "").lower()}
            body |= {"error": (span.get("status") or {}).get("code") in _ERROR}
            body |= {"attributes": _json_attributes(span.get("attributes"))}
            batch.add(resource, span["traceId"].lower(), span["spanId"].lower(), body)
        except _MALFORMED as error:
            batch.reject(1, f"A span was left out: {excerpt(str(error))}.")
    return batch


def failure(message: str) -> bytes:
    """A google.rpc.Status with only a message, which is field 2 of this type too."""
    return ExportTracePartialSuccess(error_message=message).SerializeToString()

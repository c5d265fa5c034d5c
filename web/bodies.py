"""A request's body, bounded in size, time and depth."""

import asyncio
import io
import json
import math
import zlib
from gzip import GzipFile
from typing import Any

from starlette.requests import ClientDisconnect, Request

from ..clients.files import MEGABYTE
from ..models.errors import BadInput, TooLarge
from ..models.text import storable

MOST_BYTES = MEGABYTE
MOST_DEPTH = 50
SILENCE_SECONDS = 30


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"The body is larger than the limit of {most // MEGABYTE} MB.")


def encoding_of(request: Request) -> str:
    return request.headers.get("content-encoding", "identity").lower()


def _make_room(request: Request, size: int, most: int) -> None:
    """The route gives it back."""
    if size > most:
        raise _too_large(most)
    if size > max(MOST_BYTES, request.state.held):
        request.app.state.load.room.take(size - request.state.held)
        request.state.held = size


async def read_body(request: Request, most: int = MOST_BYTES, gzip: bool = False) -> bytes:
    """With `gzip`, it may still be compressed."""
    _make_room(request, int(request.headers.get("content-length") or 0), most)
    if (encoding := encoding_of(request)) not in ("identity", gzip and "gzip"):
        raise BadInput(f"The body is encoded as {encoding}. Send it uncompressed.")
    body, clock = io.BytesIO(), asyncio.get_running_loop().time
    try:
        async with asyncio.timeout(SILENCE_SECONDS) as silence:
            async for chunk in request.stream():
                _make_room(request, body.tell() + len(chunk), most)
                body.write(chunk)
                silence.reschedule(clock() + SILENCE_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise BadInput("The body did not arrive whole.") from None
    return body.getvalue()


def unzipped(body: bytes, most: int) -> bytes:
    try:
        body = GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
    except (OSError, EOFError, zlib.error):
        raise BadInput("The body is not valid gzip.") from None
    if len(body) > most:
        raise _too_large(most)
    return body


def parse_json(body: bytes | str) -> Any:
    try:
        return _clean(json.loads(body, parse_constant=_no_constant, parse_float=_finite), MOST_DEPTH)
    except RecursionError:
        raise BadInput(f"The body is nested past the limit of {MOST_DEPTH} levels.") from None
    except ValueError as error:
        raise BadInput(f"The body is not valid JSON: {error}") from None


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError("a number is too large")
    return number


def _clean(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {storable(key): _clean(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_clean(inner, depth - 1) for inner in value]
    return storable(value) if isinstance(value, str) else value

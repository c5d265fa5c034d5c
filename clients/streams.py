"""Server-sent events and JSON Lines, from chunks of bytes that may end anywhere."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..models.errors import CallFailed, Fault


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: str
    bare: bool = False  # A `name: data` line that the SSE format does not know. GenOS sends those.

    def value(self) -> Any:
        """The data as JSON, or as it is if it is not JSON."""
        try:
            return json.loads(self.data, strict=False)
        except (ValueError, RecursionError):
            return self.data


class EventParser:
    """Splits on bytes, so that no character is cut in two, and only CR and LF end a line."""

    def __init__(self) -> None:
        self._rest = bytearray()
        self._after_cr = False
        self._name = ""
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if not chunk:
            return
        after_cr, self._after_cr = self._after_cr, chunk.endswith(b"\r")
        for piece in (chunk.removeprefix(b"\n") if after_cr else chunk).splitlines(keepends=True):
            self._rest += piece
            if piece.endswith((b"\n", b"\r")):
                yield from self._line()

    def finish(self) -> Iterator[Event]:
        """Many servers leave out the blank line after their last event."""
        yield from self._line()
        yield from self._dispatch()

    def _line(self) -> Iterator[Event]:
        try:
            line = self._rest.decode().rstrip("\r\n").removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise CallFailed("the stream is cut inside a character, or is not UTF-8", Fault.TRANSIENT) from None
        self._rest.clear()
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            yield from self._dispatch()
        elif line.startswith("{"):
            yield Event("", line)
        elif field == "data":
            if value.startswith(('{"', "[DONE]")) and len(self._data) == 1 and _is_object(self._data[0]):
                yield from self._dispatch()  # Events with no blank line between them.
            self._data.append(value)
        elif field == "event":
            self._name = value
        elif field not in ("", "id", "retry") and value:
            yield from self._dispatch()
            yield Event(field, value, bare=True)

    def _dispatch(self) -> Iterator[Event]:
        name, data, self._name, self._data = self._name, self._data, "", []
        if name or data:
            yield Event(name, "\n".join(data))


def _is_object(data: str) -> bool:
    return isinstance(Event("", data).value(), dict)

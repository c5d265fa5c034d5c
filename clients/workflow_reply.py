"""From a workflow's reply, whole or streamed, to an answer and its documents."""

from collections.abc import Iterable
from typing import Any

import httpx

from ..models.connections import Stream, Workflow
from ..models.errors import CallFailed, Fault
from ..models.items import Document
from ..models.text import as_text
from .http import Reply
from .json_paths import path
from .presets import PRESETS, Gathered, first_found, reported
from .streams import Event, EventParser

_TEXT_KEYS = ("content", "pageContent", "page_content", "text")
_ID_KEYS = ("id", "source", "doc_id", "document_id", "document_name", "file_name", "filename", "title", "url")
_NO_ERROR = ("", "0", "none", "null", "false", "ok", "success")


class ReplyReader:
    """Reads one reply."""

    def __init__(self, settings: Workflow) -> None:
        self._settings = settings
        self._preset = PRESETS[settings.preset]
        self._gathered = Gathered()
        self._parser: EventParser | None = None
        self._whole = False

    def listen(self, headers: httpx.Headers, chunk: bytes) -> bool:
        if self._parser is None:
            kind = headers.get("content-type", "")
            # Flowise answers in one piece when a flow cannot stream, and the others do when they refuse.
            whole = self._preset.on_event and kind.startswith("application/json") and chunk.lstrip().startswith(b"{")
            if self._whole or whole or not (self._settings.stream or "event-stream" in kind):
                self._whole = True
                return False
            self._parser = EventParser()
        self._read_events(self._parser.feed(chunk))
        return self._gathered.done

    def result(self, reply: Reply) -> Gathered:
        settings, gathered = self._settings, self._gathered
        if self._whole or not (self._parser or settings.stream):
            self._read_whole(reply)
        elif not gathered.done:
            self._read_events(self._parser.finish() if self._parser else ())
            if not gathered.done:
                raise CallFailed(f"the stream ended before its terminator, after: {_tail(reply)}", Fault.TRANSIENT)
        if gathered.pieces is None:
            raise _unmatched("answer", self._piece_path() or self._preset.answer[0], reply)
        if settings.contexts and gathered.contexts is None:
            raise _unmatched("contexts", settings.contexts, reply)
        if settings.sources and gathered.sources is None:
            raise _unmatched("sources", settings.sources, reply)
        return gathered

    def _read_whole(self, reply: Reply) -> None:
        settings = self._settings
        if settings.answer == "$" and reply.headers.get("content-type", "").startswith("text/plain"):
            self._gathered.add(reply.text("replace"))
            return
        body = reply.json()
        self._preset.check(body)
        self._read_common(body)
        for text in (settings.answer,) if settings.answer else self._preset.answer or (self._piece_path(),):
            if found := [value for value in path(text).find(body) or () if value is not None]:
                self._gathered.pieces = ["\n".join(map(as_text, found))]
                return

    def _read_common(self, value: Any) -> None:
        """What a whole reply and a stream's events hold in the same places."""
        settings, gathered = self._settings, self._gathered
        error = path(settings.error).first(value) if settings.error else None
        if error and str(error).strip().lower() not in _NO_ERROR:
            raise reported(error)
        paths = (settings.contexts,) if settings.contexts else self._preset.contexts
        if (contexts := first_found(paths, value)) is not None:
            gathered.contexts = contexts or gathered.contexts or []
        if settings.sources and (sources := first_found((settings.sources,), value)) is not None:
            gathered.sources = sources or gathered.sources or []
        if conversation := settings.conversation or self._preset.conversation:
            gathered.conversation = path(conversation).first(value) or gathered.conversation
        if isinstance(value, dict) and isinstance(value.get("model"), str):
            gathered.model = value["model"]

    def _read_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._gathered.done:
                return
            value = event.value()
            if event.name == "error" and not event.bare:
                raise reported(value)
            if value is event.data and value.startswith('{"') and self._piece_path() != "$":
                raise CallFailed(f"the stream holds a cut or broken event: {value[:1000]}", Fault.TRANSIENT)
            self._read_common(value)
            if self._preset.on_event:
                self._preset.on_event(event, value, self._gathered)
            elif not event.bare:
                self._read_own_event(event, value)

    def _piece_path(self) -> str:
        return (self._settings.stream and self._settings.stream.text) or self._settings.answer or ""

    def _read_own_event(self, event: Event, value: Any) -> None:
        stream, text = self._settings.stream or Stream(), self._piece_path()
        if stream.done in (event.data.strip(), event.name):
            self._gathered.done = True
            return
        if stream.event in (None, event.name):
            # A plain piece such as 42 also parses as JSON.
            pieces = [event.data] if text == "$" else path(text).find(value) or ()
            for piece in pieces:
                self._gathered.add(piece if isinstance(piece, str | None) else as_text(piece))
        self._gathered.done = stream.done.startswith("$") and bool(path(stream.done).first(value))


def _tail(reply: Reply) -> str:
    """The last line, whole: a key that was cut in two could not be redacted."""
    return reply.text("replace").strip().rpartition("\n")[2][:1000] or "nothing"


def _unmatched(key: str, wanted: str, reply: Reply) -> CallFailed:
    return CallFailed(f"the {key} path {wanted} matches nothing in the reply: {reply.text('replace')[:1000]}")


def documents(gathered: Gathered) -> list[Document] | None:
    contexts, sources = gathered.contexts, gathered.sources
    if sources is None:
        return None if contexts is None else [_document(context) for context in contexts]
    if contexts is None:
        contexts = [""] * len(sources)
    if len(contexts) != len(sources):
        raise CallFailed(f"the reply has {len(contexts)} contexts and {len(sources)} sources; each needs one source")
    pairs = zip(contexts, sources, strict=True)
    return [Document(_document(context).text, _document(source).ids or [as_text(source)]) for context, source in pairs]


def _document(value: Any) -> Document:
    if not isinstance(value, dict):
        return Document(as_text(value))
    holders = [value, value["metadata"]] if isinstance(value.get("metadata"), dict) else [value]
    ids = [as_text(holder[key]) for holder in holders for key in _ID_KEYS if isinstance(holder.get(key), str | int)]
    return Document(as_text(next((value[key] for key in _TEXT_KEYS if key in value), value)), ids)

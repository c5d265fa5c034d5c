"""Asking the workflow under test."""

import secrets
import uuid
from functools import partial
from typing import Any
from urllib.parse import quote

from ..models.connections import Workflow
from ..models.errors import BadInput, CallFailed
from ..models.items import Answer, Item
from ..models.text import storable
from ..models.traces import TRACE_ID_PREFIX
from .http import header_value, parse_url
from .presets import Gathered
from .references import resolve
from .remote import Remote
from .templates import Lookup, json_template, text_template
from .workflow_reply import ReplyReader, documents
from .workflow_request import request_body, request_headers

_MARKS = {"x-qualgate-evaluation": "true", "baggage": "qualgate.evaluation=true"}


class WorkflowClient:
    def __init__(self, name: str, settings: Workflow) -> None:
        self._settings = settings
        self._url = text_template(settings.url or "", resolve, partial(quote, safe=""))
        self._headers = {name: text_template(value, resolve) for name, value in request_headers(settings).items()}
        self._body = json_template(request_body(settings), resolve)
        self.remote = Remote(f"workflow '{name}'", settings, parse_url(self._url(lambda _: "")))

    async def ask(self, item: Item) -> Answer:
        return await self.remote.call(lambda: self._converse(item))

    async def _converse(self, item: Item) -> Answer:
        """A retry starts the conversation over, in a new session: the old one holds half of it."""
        history: list[dict[str, str]] = []
        state: dict[str, Any] = {"session_id": str(uuid.uuid4()), "conversation_id": "", "history": history}
        turns, redact = item.turns or [item.question], self.remote.redact.content
        gathered, text, seconds = Gathered(), "", 0.0
        for question in turns:
            state["question"] = question
            gathered, taken = await self._send(lambda name: state[name] if name in state else item.cell(name))
            text, seconds = redact(_joined(gathered.pieces or [])), seconds + taken
            history += [{"role": "user", "content": question}, {"role": "assistant", "content": text}]
            state["conversation_id"] = gathered.conversation or state["conversation_id"]
        retrieved = documents(gathered)
        for document in retrieved or ():
            document.text = redact(document.text)
        return Answer(text, retrieved, history[:-2], seconds / len(turns), gathered.model)

    async def _send(self, lookup: Lookup) -> tuple[Gathered, float]:
        try:
            url = parse_url(self._url(lookup))
        except BadInput:
            raise CallFailed("the item makes the URL too long or invalid") from None
        trace = f"00-{TRACE_ID_PREFIX}{secrets.token_hex(10)}-{secrets.token_hex(8)}-01"
        headers = _MARKS | {"traceparent": trace} | {k: header_value(fill(lookup)) for k, fill in self._headers.items()}
        reader = ReplyReader(self._settings)
        reply = await self.remote.send(self._settings.method, url, headers, self._body(lookup), reader.listen)
        return reader.result(reply), reply.seconds


def _joined(pieces: list[str]) -> str:
    """JavaScript servers split an emoji between two events, as the halves of a surrogate pair."""
    return storable("".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

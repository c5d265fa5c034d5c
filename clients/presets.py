"""The requests, replies and stream events of the platforms that have a preset."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..models.errors import CallFailed
from .json_paths import path
from .refusals import error_text
from .streams import Event


@dataclass
class Gathered:
    """One reply, as its body or its events gave it. None is what the reply did not hold."""

    pieces: list[str] | None = None
    contexts: list[Any] | None = None
    sources: list[Any] | None = None
    conversation: Any = None
    model: Any = None
    done: bool = False

    def add(self, piece: Any) -> None:
        if isinstance(piece, str):
            if self.pieces is None:
                self.pieces = []
            self.pieces.append(piece)

    def finish(self) -> None:
        self.add("")
        self.done = True


def reported(error: Any) -> CallFailed:
    return CallFailed(f"the workflow reported an error: {error_text(error)}")


def _openai_event(event: Event, value: Any, reply: Gathered) -> None:
    if event.data.strip() == "[DONE]":
        if reply.pieces is None:
            raise CallFailed("the stream held no content")
        reply.finish()
    reply.add(path("$.choices[0].delta.content").first(value))
    reply.add(path("$.choices[0].delta.refusal").first(value))
    match value:
        case {"choices": [{"finish_reason": "stop"}, *_]}:
            reply.add("")
        case {"choices": [{"finish_reason": "error" | "abort" as ending}, *_]}:
            raise reported(f"finish_reason {ending}")


def _dify_event(event: Event, value: Any, reply: Gathered) -> None:
    match value:
        case {"event": "message" | "agent_message", "answer": piece}:
            reply.add(piece)
        case {"event": "message_replace", "answer": str(text)}:
            reply.pieces = [text]
        case {"event": "message_end"}:
            reply.finish()
        case {"event": "error"}:
            raise reported(value)
        case {"event": "workflow_finished", "data": {"status": "failed"} as outcome}:
            raise reported(outcome)


def _flowise_event(event: Event, value: Any, reply: Gathered) -> None:
    match value:
        case {"event": "token", "data": piece}:
            reply.add(piece)
        case {"event": "sourceDocuments", "data": list(documents)}:
            reply.contexts = [*(reply.contexts or []), *documents]
        case {"event": "agentFlowExecutedData", "data": steps}:
            reply.contexts = first_found(_FLOWISE_CONTEXTS, {"agentFlowExecutedData": steps}) or reply.contexts
        case {"event": "error"}:
            raise reported(value.get("data"))
        case {"event": "abort"}:
            raise reported("abort")
        case {"event": "end"}:
            reply.finish()


def _genos_event(event: Event, value: Any, reply: Gathered) -> None:
    if event.bare and event.name == "token":
        reply.add(value if isinstance(value, str) else event.data)
    elif event.bare and event.name == "error":
        raise reported(value)
    elif event.bare and event.name == "result":
        _genos_result(value, reply)
        reply.finish()
    elif isinstance(value, dict) and value.get("event") == "result":
        _genos_result(value.get("data"), reply)
    else:
        _flowise_event(event, value, reply)


def _genos_result(result: Any, reply: Gathered) -> None:
    _genos_check(result)
    if isinstance(result, dict):
        body = result if "data" in result else {"data": result}
        if isinstance(text := path("$.data.text").first(body), str):
            reply.pieces = [text]
        if (contexts := first_found(_GENOS_CONTEXTS, body)) is not None:
            reply.contexts = contexts


def _genos_check(body: Any) -> None:
    if isinstance(body, dict) and body.get("code") not in (None, 0, "0"):
        raise reported(f"code {body['code']}, {error_text(body)}")


def first_found(paths: tuple[str, ...], document: Any) -> list[Any] | None:
    """The matches of the first path that has any. One match that is a list gives its members."""
    result = None
    for text in paths:
        if (found := path(text).find(document)) is not None and found != [None]:
            result = found[0] if len(found) == 1 and isinstance(found[0], list) else found
            if result:
                break
    return result


@dataclass(frozen=True)
class Preset:
    request: dict[str, Any] | None = None
    streaming: dict[str, Any] = field(default_factory=dict)
    answer: tuple[str, ...] = ()
    contexts: tuple[str, ...] = ()
    conversation: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    on_event: Callable[[Event, Any, Gathered], None] | None = None
    check: Callable[[Any], None] = lambda _: None


_FLOWISE_CONTEXTS = (
    "$.sourceDocuments",
    "$.agentFlowExecutedData[?@.data.output.sourceDocuments].data.output.sourceDocuments[*]",
    "$.agentFlowExecutedData[?@.data.name == 'retrieverAgentflow'].data.output.content",
)
_GENOS_CONTEXTS = ("$.data.metadata.sourceDocuments", "$.data.sourceDocuments")

PRESETS: dict[str | None, Preset] = {
    None: Preset(),
    "openai": Preset(
        request={"messages": ["{{history}}", {"role": "user", "content": "{{question}}"}]},
        streaming={"stream": True},
        answer=("$.choices[0].message.content", "$.choices[0].message.refusal"),
        on_event=_openai_event,
    ),
    "dify": Preset(
        request={
            "query": "{{question}}",
            "inputs": {},
            "user": "qualgate",
            "response_mode": "blocking",
            "conversation_id": "{{conversation_id}}",
        },
        streaming={"response_mode": "streaming"},
        answer=("$.answer",),
        contexts=("$.metadata.retriever_resources",),
        conversation="$.conversation_id",
        on_event=_dify_event,
    ),
    "flowise": Preset(
        request={"question": "{{question}}", "chatId": "{{session_id}}"},
        streaming={"streaming": True},
        answer=("$.text", "$.json"),
        contexts=_FLOWISE_CONTEXTS,
        on_event=_flowise_event,
    ),
    "genos": Preset(
        request={"question": "{{question}}", "chatId": "{{session_id}}"},
        streaming={"stream": True},
        answer=("$.data.text",),
        contexts=_GENOS_CONTEXTS,
        headers={"x-genos-session-id": "{{session_id}}"},
        on_event=_genos_event,
        check=_genos_check,
    ),
}

"""OpenTelemetry GenAI, OpenInference, OpenLLMetry and Langfuse attributes as one kind of observation."""

from collections.abc import Mapping
from typing import Any

from ..models.text import as_text
from ..models.traces import Observation
from .trace_text import documents_in, is_empty, opened

Attributes = Mapping[str, Any]

_KINDS = (
    "langfuse.observation.type",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
)
_TYPES = {
    **dict.fromkeys(("llm", "generation", "chat", "completion", "text_completion", "generate_content"), "GENERATION"),
    **dict.fromkeys(("retriever", "retrieval"), "RETRIEVER"),
    **dict.fromkeys(("embedding", "embeddings"), "EMBEDDING"),
    **dict.fromkeys(("tool", "execute_tool"), "TOOL"),
    **dict.fromkeys(("agent", "invoke_agent"), "AGENT"),
    **dict.fromkeys(("chain", "workflow", "invoke_workflow"), "CHAIN"),
    **{kind: kind.upper() for kind in ("reranker", "guardrail", "evaluator", "event")},
}
_INPUTS = (
    "langfuse.observation.input",
    "langfuse.trace.input",
    "input.value",
    "gen_ai.input.messages",
    "traceloop.entity.input",
)
_INPUTS += ("gen_ai.retrieval.query.text", "gen_ai.tool.call.arguments")
_OUTPUTS = ("langfuse.observation.output", "langfuse.trace.output", "output.value", "gen_ai.output.messages")
_OUTPUTS += ("traceloop.entity.output", "gen_ai.tool.call.result")
_MODELS = ("gen_ai.response.model", "langfuse.observation.model.name", "llm.model_name", "gen_ai.request.model")
_VERSIONS = ("langfuse.version", "gen_ai.agent.version", "traceloop.entity.version", "llm.prompt_template.version")
_METADATA = (
    "langfuse.trace.metadata.",
    "traceloop.association.properties.",
    "langfuse.observation.metadata.",
    "metadata.",
)


def first(attributes: Attributes, *keys: str) -> Any:
    for key in keys:
        if key in attributes and not is_empty(attributes[key]):
            return attributes[key]
    return None


def label(attributes: Attributes, *keys: str) -> str | None:
    return None if (value := first(attributes, *keys)) is None else as_text(value)[:200]


def _numbered(attributes: Attributes, prefix: str, inner: str = "") -> list[dict[str, Any]]:
    """`prefix.0.inner.key` and its like, as a list of mappings."""
    rows: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isascii() and number.isdigit() and len(number) < 7:
                rows.setdefault(int(number), {})[rest.removeprefix(inner)] = value
    return [rows[number] for number in sorted(rows)]


def _messages(attributes: Attributes, ours: str, older: str, role: str) -> list[dict[str, Any]]:
    rows = _numbered(attributes, ours, "message.") or _numbered(attributes, older)
    for row in rows:
        parts = (part.get("text") for part in _numbered(row, "contents.", "message_content."))
        row["content"] = row.get("content") or "\n".join(as_text(part) for part in parts if part)
        row["tool_calls"] = _numbered(row, "tool_calls.")
    return [{"role": row.get("role", role), "content": row["content"], "tool_calls": row["tool_calls"]} for row in rows]


def _tool_calls(output: Any) -> int:
    messages = [each for each in (output if isinstance(output, list) else [output]) if isinstance(each, dict)]
    lists = (value for each in messages for key in ("tool_calls", "parts") if isinstance(value := each.get(key), list))
    return sum(
        isinstance(c, dict) and c.get("type") in (None, "function", "tool_call") for calls in lists for c in calls
    )


def _metadata(attributes: Attributes) -> dict[str, Any]:
    whole = opened(first(attributes, "metadata", "langfuse.observation.metadata"))
    found = dict(whole) if isinstance(whole, dict) else {}
    for key, value in attributes.items():
        if key.startswith(_METADATA):
            found[key.removeprefix(next(filter(key.startswith, _METADATA)))] = opened(value)
    return found


def observation(span_id: str, body: Mapping[str, Any]) -> Observation:
    attributes = body["attributes"]
    kinds = (_TYPES.get(str(attributes[key]).lower()) for key in _KINDS if key in attributes)
    model = label(attributes, *_MODELS)
    kind = next(filter(None, kinds), "GENERATION" if model and not first(attributes, *_KINDS) else "SPAN")
    given, made = opened(first(attributes, *_INPUTS)), opened(first(attributes, *_OUTPUTS))
    if kind == "GENERATION":  # Its messages say more plainly what its raw request and reply do.
        given = _messages(attributes, "llm.input_messages.", "gen_ai.prompt.", "user") or given
        made = _messages(attributes, "llm.output_messages.", "gen_ai.completion.", "assistant") or made
    listed = _numbered(attributes, "retrieval.documents.", "document.") or opened(
        attributes.get("gen_ai.retrieval.documents")
    )
    if kind == "SPAN" and "traceloop.span.kind" in attributes and isinstance(made, dict) and "documents" in made:
        kind = "RETRIEVER"
    level = "ERROR" if body["error"] else (label(attributes, "langfuse.observation.level") or "DEFAULT").upper()
    return Observation(
        *(span_id, kind, body["name"], body["parent"], level, body["start"], body["end"], given, made),
        documents=documents_in(listed if listed is not None else made if kind == "RETRIEVER" else None),
        metadata=_metadata(attributes),
        model=model,
        version=label(attributes, *_VERSIONS) or label(body["resource"], "service.version", "langfuse.release"),
        tool_calls=_tool_calls(made) if kind == "GENERATION" else 0,
    )

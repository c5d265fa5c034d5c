"""The question, the answer, the documents and any ground truth inside free-form trace values."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..models.items import Document
from ..models.text import as_text, storable, to_json

_BODY = ("content", "parts", "text")
_QUESTION = (
    "question",
    "query",
    "input",
    "user_input",
    "prompt",
    "message",
    "messages",
    *_BODY,
    "inputs",
    "kwargs",
    "args",
)
_ANSWER = ("answer", "output", "response", "result", "completion", *_BODY, "message", "messages", "choices", "outputs")
_NOT_SAID = ("tool_call", "tool_use", "reasoning", "thinking", "image_url", "blob")
_DOCUMENT = ("page_content", "pageContent", "content", "text", "document")
_DOCUMENTS = ("documents", "docs", "contexts", "sourceDocuments", "results", "outputs", "nodes")
_ANSWER_TAG = re.compile(r"\[ANSWER\](.*?)(?:\n[ \t\r]*\n|\[SOURCE\]|\Z)", re.DOTALL)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_MOST_DEPTH = 12
_MOST_LEVELS = 50


def opened(value: Any) -> Any:
    """JSON that is stored as a string, as what it holds. What is nested too deeply to work with stays text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            whole = json.loads(storable(to_json(json.loads(value))) if _SURROGATE.search(value) else value)
            if value.count("[") + value.count("{") <= _MOST_LEVELS or _fits(whole, _MOST_LEVELS):
                return whole
        except (ValueError, RecursionError):
            pass
    return None if value == "__REDACTED__" else value


def _fits(value: Any, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels > 0 and all(_fits(each, levels - 1) for each in inner)


def is_empty(value: Any) -> bool:
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


def _role(message: Any) -> Any:
    return (message.get("role") or message.get("type")) if isinstance(message, dict) else None


def _text(value: Any, keys: Sequence[str], roles: Sequence[str], depth: int = _MOST_DEPTH) -> str:
    if is_empty(value) or not depth or not isinstance(value, dict | list):
        return "" if is_empty(value) else as_text(value)
    if isinstance(value, list):
        if any(isinstance(each, dict) and "role" in each for each in value) or any(
            _role(each) in roles for each in value
        ):
            return _text(next((each for each in reversed(value) if _role(each) in roles), None), keys, roles, depth - 1)
        return "\n".join(filter(None, (_text(each, keys, roles, depth - 1) for each in value)))
    if value.get("type") in _NOT_SAID and keys[0] not in value:
        return ""
    if known := [value[key] for key in keys if key in value]:
        return next(filter(None, (_text(each, keys, roles, depth - 1) for each in known)), "")
    if "role" in value:
        return ""
    return (
        _text(next(iter(value.values())), keys, roles, depth - 1)
        if len(value) == 1 and keys is _QUESTION
        else as_text(value)
    )


def question_in(value: Any) -> str:
    """Of a conversation, the user's last message."""
    return _text(value, _QUESTION, ("user", "human"))


def answer_in(value: Any) -> str:
    return _text(value, _ANSWER, ("assistant", "ai", "model"))


def documents_in(value: Any) -> list[Document] | None:
    """None where the value does not say. A document with only an id has no text to judge, and is left out."""
    for _ in range(3):
        if isinstance(value, dict) and (key := next((key for key in _DOCUMENTS if key in value), None)):
            value = opened(value[key])
    if value is None:
        return None
    documents = []
    for each in value if isinstance(value, list) else [value]:
        each = opened(each) if isinstance(each, str) and each.lstrip().startswith("{") else each
        text, ids = each, []
        if isinstance(each, dict):
            inner = each["kwargs"] if isinstance(each.get("kwargs"), dict) else each
            bare = inner.keys() <= {"id", "score", "metadata"}
            text = next((inner[key] for key in _DOCUMENT if key in inner), None if bare else inner)
            ids = [as_text(inner["id"])] if inner.get("id") else []
        if not is_empty(text):
            documents.append(Document(as_text(text), ids))
    return documents


def is_tagged(text: str) -> bool:
    return "[GT_META]" in text or "[ANSWER]" in text


def tagged_truth(text: str) -> dict[str, Any] | None:
    """With the key `answer`. Broken JSON after [GT_META] gives none, whatever else the text holds."""
    _, tag, rest = text.partition("[GT_META]")
    if tag:
        try:
            found = json.JSONDecoder(strict=False).raw_decode(rest.lstrip())[0]
        except (ValueError, RecursionError):
            return None
    else:
        found = {"answer": match[1].strip()} if (match := _ANSWER_TAG.search(text)) else None
    return (
        found if isinstance(found, dict) and _fits(found, _MOST_LEVELS) and not is_empty(found.get("answer")) else None
    )


def truth_in(value: Any) -> dict[str, Any] | None:
    """From a value that is meant as the ground truth, with tags or without."""
    if isinstance(value, str) and is_tagged(value):
        return tagged_truth(value)
    whole = value if isinstance(value, dict) and "answer" in value else {"answer": value}
    return None if is_empty(whole["answer"]) else whole

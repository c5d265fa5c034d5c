"""The two wire formats that judges speak, and how each gives way to a server that rejects a parameter."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import httpx

from ..models.connections import Judge
from ..models.errors import CallFailed
from ..models.text import to_json
from .http import header_value, parse_url
from .references import resolve, resolve_all
from .refusals import Rejected, error_text

# Reasoning comes first, so that the score follows from it. The range is checked here: Anthropic refuses `minimum`.
SCHEMA = {
    "type": "object",
    "properties": {"reasoning": {"type": "string"}, "score": {"type": "number"}},
    "required": ["reasoning", "score"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int
    cut: bool = False
    refusal: str | None = None


def _count(usage: Any, *names: str) -> int:
    counts = (usage.get(name) for name in names) if isinstance(usage, dict) else ()
    return sum(count for count in counts if isinstance(count, int) and 0 <= count < 10**8)


def _text(content: Any) -> str:
    """A string, or a list of blocks of which only those of type text count."""
    if isinstance(content, list):
        return "".join(_text(b.get("text")) for b in content if isinstance(b, dict) and b.get("type") == "text")
    return content if isinstance(content, str) else ""


def _unexpected(body: Any, wanted: str) -> CallFailed:
    if isinstance(body, dict) and body.get("error"):
        return CallFailed(f"the judge reported an error: {error_text(body['error'])}")
    return CallFailed(f"the reply is not {wanted}: {to_json(body)[:1000]}")


class Api:
    """`forms` says, for each adjustable parameter, which of its forms is in use: 0 is the best."""

    ADJUSTABLE: ClassVar[dict[str, tuple[str, int]]]
    """For each parameter: the words by which an error names it, and its last form."""

    def __init__(self, settings: Judge, base: httpx.URL) -> None:
        self.settings = settings
        self.base = base
        self.model = resolve(settings.model)
        self._params = resolve_all(settings.params)
        self.forms = dict.fromkeys(self.ADJUSTABLE, 0)
        given = self.key_headers(settings.api_key) | {name.lower(): value for name, value in settings.headers.items()}
        self.headers = {name: header_value(resolve(value)) for name, value in given.items()}

    def url(self, endpoint: str) -> httpx.URL:
        root = re.sub(r"(/chat/completions|/messages)?/*$", "", self.base.path, count=1)
        return self.base.copy_with(path=f"{root}/{endpoint}")

    def adapt(self, rejection: Rejected, sent: dict[str, int]) -> bool:
        """Move to the next form of the parameter that was rejected. Returns whether to send again."""
        if rejection.status in (400, 422):
            for name, (words, last) in self.ADJUSTABLE.items():
                if sent[name] < last and re.search(words, f"{rejection.param} {rejection.said}", re.IGNORECASE):
                    self.forms[name] = max(self.forms[name], sent[name] + 1)
                    return True
        return False

    def body(self, messages: list[dict[str, str]], room: int) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model, "messages": messages}
        if self.settings.temperature is not None and not self.forms["temperature"]:
            body["temperature"] = self.settings.temperature
        return body | self.own_fields(room) | self._params

    def key_headers(self, key: str | None) -> dict[str, str]:
        raise NotImplementedError

    def chat_url(self) -> httpx.URL:
        raise NotImplementedError

    def own_fields(self, room: int) -> dict[str, Any]:
        raise NotImplementedError

    def completion(self, body: Any) -> Completion:
        raise NotImplementedError


class OpenAiApi(Api):
    ADJUSTABLE: ClassVar = {
        "temperature": ("temperature", 1),
        "cap": (r"max_(completion_|output_)?tokens", 2),
        "format": (r"response_format|json_schema|json_object|structured output|json mode|guided|grammar", 2),
    }
    FORMATS: ClassVar = (
        {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA}},
        {"type": "json_object"},
        None,
    )
    # Ollama knows only the first name and ignores the second, while those that refuse the first say so.
    CAPS: ClassVar = ("max_tokens", "max_completion_tokens", None)

    def key_headers(self, key: str | None) -> dict[str, str]:
        if not key:
            return {}
        return {"api-key": key} if "api-version" in self.base.params else {"authorization": f"Bearer {key}"}

    def chat_url(self) -> httpx.URL:
        return self.url("chat/completions")

    def own_fields(self, room: int) -> dict[str, Any]:
        cap, response_format = self.CAPS[self.forms["cap"]], self.FORMATS[self.forms["format"]]
        return ({cap: room} if cap else {}) | ({"response_format": response_format} if response_format else {})

    def completion(self, body: Any) -> Completion:
        match body:
            case {"choices": [dict(choice), *_]}:
                message = choice["message"] if isinstance(choice.get("message"), dict) else {}
                finish, usage = str(choice.get("finish_reason")), body.get("usage")
                return Completion(
                    _text(message.get("content")),
                    _count(usage, "prompt_tokens"),
                    _count(usage, "completion_tokens"),
                    cut=finish == "length",
                    refusal=_text(message.get("refusal")) or (finish if "content_filter" in finish else None),
                )
        raise _unexpected(body, "a chat completion")


class AnthropicApi(Api):
    ADJUSTABLE: ClassVar = {
        "temperature": ("temperature|sampling param", 1),
        "format": (r"output_config|output.format|json_schema|structured output", 1),
    }

    def key_headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def chat_url(self) -> httpx.URL:
        return self.url("messages" if "/v1" in self.base.path else "v1/messages")

    def own_fields(self, room: int) -> dict[str, Any]:
        structured = {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
        return {"max_tokens": room} | ({} if self.forms["format"] else structured)

    def completion(self, body: Any) -> Completion:
        match body:
            case {"content": list(blocks)}:
                stop, usage = body.get("stop_reason"), body.get("usage")
                return Completion(
                    _text(blocks),
                    _count(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
                    _count(usage, "output_tokens"),
                    cut=stop == "max_tokens",
                    refusal=stop if stop in ("refusal", "model_context_window_exceeded") else None,
                )
        raise _unexpected(body, "an Anthropic message")


def api_for(settings: Judge) -> Api:
    base = parse_url(resolve(settings.base_url))
    name = settings.api or ("anthropic" if base.host == "api.anthropic.com" else "openai")
    return (AnthropicApi if name == "anthropic" else OpenAiApi)(settings, base)

"""Asking a judge model for a score."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..models.connections import Judge, Price
from ..models.errors import CallFailed
from ..models.items import Score
from ..models.results import Usage
from ..models.text import digest
from .judge_apis import SCHEMA, Completion, api_for
from .judge_reply import Unreadable, read_score
from .references import resolve_all
from .refusals import Rejected
from .remote import Remote

ASKS = 3
ROOM_FACTOR = 4


class Cache(Protocol):
    async def get(self, key: str, days: int) -> Score | None: ...

    def put(self, key: str, score: Score) -> None: ...


@dataclass
class _Asking:
    """Lasts across retries, so that a 503 in between does not grant more asks."""

    room: int
    asks: int = 0
    correction: str = ""
    was_cut: bool = False


def rough_tokens(text: str) -> int:
    """About four characters of English, or one and a third of Korean, make a token."""
    return len(text.encode()) // 4


def cost_of(price: Price | None, input_tokens: int, output_tokens: int) -> float | None:
    return price and (input_tokens * price.input + output_tokens * price.output) / 1e6


def silently_cut(prompt: str, counted: int) -> bool:
    """Ollama drops what does not fit its window and answers 200. The only sign is the count that it reports.

    That is then the window, or half of it and a few more; and no tokenizer makes fewer tokens than words.
    """
    if counted < 1000:
        return False
    at_window = -1 <= counted - 2 ** round(math.log2(counted)) <= 4
    return counted < len(prompt.split()) or (at_window and rough_tokens(prompt) > 1.25 * counted)


class JudgeClient:
    def __init__(self, name: str, settings: Judge, cache: Cache | None = None) -> None:
        self._settings = settings
        self._cache = cache if settings.cache_days else None
        self.reads_cache = True
        self._api = api = api_for(settings)
        self._chat_url = api.chat_url()
        self._room = settings.max_tokens
        scoring = settings.model_dump(include={"revision", "temperature", "max_tokens", "params"})
        scoring |= {"headers": settings.headers} if settings.headers else {}  # A gateway may route by them.
        self._identity = digest([str(self._chat_url), api.model, resolve_all(scoring, secrets=False), SCHEMA])
        self.cache_prefix = self._identity[:8]
        self.remote = Remote(f"judge '{name}'", settings, api.base)

    async def grade(self, prompt: str, material: Sequence[str], repeat: int, usage: Usage) -> Score:
        """`material` is the part of the prompt that is under test."""
        asking = _Asking(self._room)
        return await self._cached([prompt, repeat], usage, lambda: self._grade(prompt, material, asking, usage))

    async def similarity(self, texts: tuple[str, str], model: str, usage: Usage) -> Score:
        """The cosine of the two texts' embeddings."""
        return await self._cached(["embeddings", model, texts], usage, lambda: self._similarity(texts, model, usage))

    async def _cached(self, request: Any, usage: Usage, attempt: Callable[[], Awaitable[Score]]) -> Score:
        if self._cache is None:
            return await self.remote.call(attempt)
        key = self.cache_prefix + digest([self._identity, request])[:32]
        if self.reads_cache and (score := await self._cache.get(key, self._settings.cache_days)):
            usage.cached += 1
            return score
        score = await self.remote.call(attempt)
        self._cache.put(key, score)
        return score

    async def _grade(self, prompt: str, material: Sequence[str], asking: _Asking, usage: Usage) -> Score:
        while True:
            asking.room = max(asking.room, self._room)
            completion = await self._complete(prompt + asking.correction, asking)
            self._record(usage, completion.input_tokens, completion.output_tokens)
            asking.asks += 1
            if completion.refusal:
                raise CallFailed(f"the judge declined to score: {completion.refusal}")
            if silently_cut(prompt, completion.input_tokens):
                raise CallFailed(
                    f"the prompt is longer than the judge's window: it read {completion.input_tokens} tokens"
                )
            try:
                if completion.cut:
                    raise Unreadable(f"it was cut at the limit of {asking.room} tokens")
                score = read_score(completion.text, material)
            except Unreadable as problem:
                if asking.asks >= ASKS:
                    raise CallFailed(f"the judge's reply was unreadable {ASKS} times: {problem}") from None
                # At temperature 0, the same request would only get the same reply.
                asking.correction = f"\n\nAn earlier reply could not be used: {problem}. Keep to the JSON object."
                if completion.cut:
                    asking.room, asking.was_cut = asking.room * ROOM_FACTOR, True
                continue
            if completion.output_tokens > self._room or (asking.was_cut and not completion.output_tokens):
                self._room = max(self._room, asking.room)  # A reasoning model: spare the next items the cut.
            return Score(score.value, score.reasoning and self.remote.redact.content(score.reasoning))

    async def _complete(self, prompt: str, asking: _Asking) -> Completion:
        api = self._api
        while True:
            sent = dict(api.forms)
            body = api.body([{"role": "user", "content": prompt}], asking.room)
            try:
                return api.completion((await self.remote.send("POST", self._chat_url, api.headers, body)).json())
            except Rejected as rejection:
                if rejection.too_long:
                    what = "the reply was cut, and more room for it is" if asking.was_cut else "the prompt is"
                    raise CallFailed(f"{what} longer than the judge's window: {rejection.said}") from None
                if rejection.status == 404 and self._api.base.path == "/":
                    raise CallFailed(f"HTTP 404. A base_url usually ends in /v1: {rejection.said}") from None
                if not api.adapt(rejection, sent):
                    raise

    async def _similarity(self, texts: tuple[str, str], model: str, usage: Usage) -> Score:
        request = {"model": model, "input": list(texts), "encoding_format": "float"}
        body = (await self.remote.send("POST", self._api.url("embeddings"), self._api.headers, request)).json()
        try:
            a, b = (entry["embedding"] for entry in body["data"])  # A cosine is the same in either order.
            cosine = math.fsum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))
            self._record(usage, int((body.get("usage") or {}).get("prompt_tokens") or 0), 0)
        except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError):
            cosine = math.nan
        if math.isnan(cosine):
            raise CallFailed("the reply does not hold two embeddings of the same length")
        return Score(min(1, max(0, cosine)))

    def _record(self, usage: Usage, input_tokens: int, output_tokens: int) -> None:
        usage.calls += 1
        usage.input_tokens += input_tokens
        usage.output_tokens += output_tokens
        usage.cost = cost_of(self._settings.price, usage.input_tokens, usage.output_tokens)

"""Finding the score in what a judge wrote."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..models.items import Score
from ..models.text import as_text, excerpt

MOST_OBJECTS = 100
_OBJECT_START = re.compile(r'\{\s*"')
_THINKING_END = re.compile(r"</(think|thinking|thought|reasoning)>|\[/THINK\]", re.IGNORECASE)
_THINKING_START = re.compile(r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\])", re.IGNORECASE)
_VERDICT_START = re.compile(r'\{\s*"(reasoning|reason|explanation|score)"', re.IGNORECASE)
_DECIMAL = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)\s*", re.ASCII)


class Unreadable(Exception):
    """The message says what was wrong, in words that also serve to ask again."""


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    scores = [value for key, value in pairs if key.lower() == "score"]
    if any(score != scores[0] for score in scores[1:]):
        fields["score"] = scores
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_fields, parse_constant=str)


def _objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """Each outermost JSON object in the text, with where it starts and ends."""
    end = 0
    for start in (found.start() for found in islice(_OBJECT_START.finditer(text), MOST_OBJECTS)):
        if start >= end:
            try:
                value, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                continue
            yield value, start, end


def _after_thinking(text: str) -> str:
    ends = list(_THINKING_END.finditer(text))
    if ends and not _THINKING_START.match(text):
        # A tag inside an object is part of a quotation.
        spans = [(start, end) for _, start, end in _objects(text)]
        ends = [tag for tag in ends if not any(start < tag.start() < end for start, end in spans)]
    elif not ends and _THINKING_START.match(text):
        raise Unreadable("its reasoning block never ends")
    return text[ends[-1].end() :] if ends else text


def _leaves_a_verdict_open(unread: str) -> bool:
    begun = _VERDICT_START.search(unread)
    return begun is not None and unread.count("{", begun.start()) > unread.count("}", begun.start())


def _verdicts(text: str) -> Iterator[dict[str, Any]]:
    """One that stands inside a broken verdict is a quotation whose quotes were not escaped."""
    read = 0
    for value, start, end in _objects(text):
        if "score" in value:
            if _leaves_a_verdict_open(text[read:start]):
                raise Unreadable("its JSON is broken")
            yield value
        read = end


def read_score(text: str, material: Iterable[str] = ()) -> Score:
    """`material` is the text under test. An object that also stands there is a quotation, not the judge's verdict."""
    found = list(_verdicts(said := _after_thinking(text)))
    alone = len(found) == 1 and said.strip().startswith(("{", "```")) and said.strip().endswith(("}", "```"))
    for source in material:
        if found and "score" in source.lower():
            quoted = list(_nested(value for value, _, _ in _objects(source)))
            found = [value for value in found if not any(_quotes(value, each, alone) for each in quoted)]
    if not found:
        raise Unreadable("it holds no JSON object with a score" if text.strip() else "it is empty")
    values = {_number(value["score"]) for value in found}
    if len(values) > 1:
        raise Unreadable("it holds several different scores")
    reasoning = next((found[-1][key] for key in ("reasoning", "reason", "explanation") if found[-1].get(key)), None)
    return Score(values.pop(), reasoning and as_text(reasoning))


def _quotes(value: dict[str, Any], source: dict[str, Any], alone: bool) -> bool:
    """Prose may quote a part of an object. A reply that is one object quotes only by repeating it whole."""
    return value == source if alone else value.items() <= source.items()


def _nested(values: Iterable[Any]) -> Iterator[dict[str, Any]]:
    pending = list(values)
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _number(score: Any) -> float:
    value = float(score) if isinstance(score, str) and _DECIMAL.fullmatch(score) else score
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise Unreadable(f"its score is {excerpt(as_text(score), 40)}, not a number from 0 to 1")
    return float(value)

"""Takes card numbers, resident registration numbers and a user's own patterns out of what a trace says."""

import json
import re
from collections.abc import Sequence
from typing import Any

PATTERN_SECONDS = 1
MOST_DEPTH = 50
MASK = "[masked]"

# Both kinds have four digits, and more soon after. Most text has none, and costs only this search.
_MAY_HOLD_ONE = re.compile(r"\d\d\d\d[\d .\-–]{9}")
# After an escape such as \n in JSON text, a number follows a letter.
_START, _END = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))", r"(?![0-9A-Za-z])"
_RESIDENT = re.compile(rf"{_START}\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]) ?[\-–]? ?[1-8]\d{{6}}{_END}")
_CARD = re.compile(
    rf"{_START}(?=[2-69])(?:\d{{14,19}}|\d{{4}}([ .\-–]{{1,3}})(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}})){_END}"
)


def _masked_card(found: re.Match[str]) -> str:
    """Digits in a card's groups are one even when mistyped. A bare number must also pass Luhn's check."""
    if found[1]:
        return MASK
    total = sum(sum(divmod(int(digit) * (1 + index % 2), 10)) for index, digit in enumerate(reversed(found[0])))
    return found[0] if total % 10 else MASK


class Masker:
    """Raises TimeoutError when a user's pattern takes too long, and RecursionError on a value nested too deeply."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        import regex

        self._patterns = [regex.compile(pattern) for pattern in patterns]

    def text(self, text: str) -> str:
        if _MAY_HOLD_ONE.search(text):
            text = _RESIDENT.sub(MASK, _CARD.sub(_masked_card, text))
        for pattern in self._patterns:
            text = pattern.sub(MASK, text, timeout=PATTERN_SECONDS)
        return text

    def value(self, value: Any, depth: int = MOST_DEPTH) -> Any:
        if isinstance(value, str):
            # JSON text may hide the very characters that a pattern looks for.
            return self.text(_unescaped(value) if self._patterns and "\\u" in value else value)
        if not depth:
            raise RecursionError
        if isinstance(value, dict):
            return {key: self.value(inner, depth - 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner, depth - 1) for inner in value]
        return MASK if isinstance(value, int) and value > 10**12 and MASK in self.text(str(value)) else value


def _unescaped(text: str) -> str:
    try:
        return json.dumps(json.loads(text), ensure_ascii=False)
    except ValueError:
        return text

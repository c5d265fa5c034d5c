"""Takes card numbers, resident registration numbers and a user's own patterns out of what a trace says."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

PATTERN_SECONDS = 1
MOST_DEPTH = 50
MASK = "[masked]"

# Both kinds end in four digits, with more not far before. Most text has none, and costs only this search.
_MAY_HOLD_ONE = re.compile(r"\d\d[^a-mo-zA-Z]{6,24}?\d{4}")
# In JSON text, a line break or a special space is an escape, and so a number can follow a letter.
_ESCAPES = r"(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})"
_START, _END = rf"(?:(?<![\dA-Za-z])(?<!\b0\.)|{_ESCAPES})", r"(?![\dA-Za-z])"
_GAP = r"(?:[\s.,/_\-‐-―ㅡ－]|\\n|\\u00a0){1,3}"
_BORN = r"(?:19|20)?\d\d\.?(?:0[1-9]|1[0-2])\.?(?:0[1-9]|[12]\d|3[01])"
_RESIDENT = re.compile(rf"{_START}{_BORN}({_GAP}(?:뒷자리.{{0,2}}?)?)?[1-8]\d{{6}}{_END}")
_CARD = re.compile(
    rf"{_START}(?:\d{{14,19}}|\d{{4}}(?:(?:{_GAP})?\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}){_END}"
)
_IDS = ("user.id", "session.id", "langfuse.user.id", "langfuse.session.id", "enduser.id", "gen_ai.conversation.id")


def _digits(found: re.Match[str]) -> list[int]:
    return [int(each) for each in found[0].replace("\\u00a0", "") if each.isdecimal()]


def _masked_card(found: re.Match[str]) -> str:
    """Digits in a card's groups are one even when mistyped. A bare number must also pass Luhn's check."""
    digits = _digits(found)
    issued = digits[0] in (3, 4, 5, 6, 9) or 22 <= 10 * digits[0] + digits[1] <= 27
    luhn = sum(sum(divmod(digit * (1 + index % 2), 10)) for index, digit in enumerate(reversed(digits)))
    return MASK if issued and not (found[0].isdecimal() and luhn % 10) else found[0]


def _masked_resident(found: re.Match[str]) -> str:
    """A bare one looks like a time in milliseconds, so it needs its check digit, which none has since 2020."""
    if not found[0].isdecimal():
        return MASK
    digits = _digits(found)
    check = (11 - sum(digit * (2 + index % 8) for index, digit in enumerate(digits[:12])) % 11) % 10
    young = digits[0] == 2 and digits[6] in (3, 4, 7, 8)
    return MASK if len(digits) == 13 and (young or digits[12] in (check, (check + 2) % 10)) else found[0]


class Masker:
    """Raises TimeoutError when a user's pattern takes too long, and RecursionError on a value nested too deeply."""

    def __init__(self, patterns: Sequence[str] = (), pseudonym: Callable[[str], str] = lambda _: MASK) -> None:
        import regex

        self._pseudonym = pseudonym
        self._patterns = [regex.compile(pattern) for pattern in patterns]

    def text(self, text: str) -> str:
        if _MAY_HOLD_ONE.search(text):
            text = _RESIDENT.sub(_masked_resident, _CARD.sub(_masked_card, text))
        for pattern in self._patterns:
            text = pattern.sub(MASK, text, timeout=PATTERN_SECONDS)
        return text

    def _key(self, key: str) -> str:
        return self.text(key) if key[-1:].isdecimal() else key

    def _entry(self, key: str, value: Any, depth: int) -> Any:
        masked = self.value(value, depth)
        return self._pseudonym(str(value)) if key in _IDS and masked != value else masked

    def value(self, value: Any, depth: int = MOST_DEPTH) -> Any:
        if isinstance(value, str):
            # JSON text may hide the very characters that a pattern looks for.
            return self.text(_unescaped(value) if self._patterns and "\\u" in value else value)
        if not depth:
            raise RecursionError
        if isinstance(value, dict):
            return {self._key(key): self._entry(key, inner, depth - 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner, depth - 1) for inner in value]
        return MASK if isinstance(value, int) and value > 10**12 and MASK in self.text(str(value)) else value


def _unescaped(text: str) -> str:
    try:
        return json.dumps(json.loads(text), ensure_ascii=False)
    except ValueError:
        return text

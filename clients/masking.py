"""Takes card numbers, resident registration numbers and a user's own patterns out of what a trace says."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..decisions.trace_text import opened

PATTERN_SECONDS = 1
MOST_DEPTH = 50
MASK = "[masked]"

# Both kinds end in four digits, with more not far before. Most text has none, and costs only this search.
_MAY_HOLD_ONE = re.compile(r"\d\d[^a-mo-zA-Z]{6,24}?\d{4}")
# In JSON text, a line break or a special space is an escape, and so a number can follow a letter.
_ESCAPES = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
# It may also follow a word, but not what could be the start of a hexadecimal id.
_WORD = "(?<=[g-zG-Z])|(?<=[g-zG-Z][a-fA-F])|(?<=[g-zG-Z][a-fA-F]{2})"
_START, _END = rf"(?=\d)(?:(?<![\dA-Za-z])(?<!\b0\.)|{_ESCAPES}|{_WORD})", r"(?![\dA-Za-z])"
_GAP = r"(?:[\s.,/_\-‐-―ㅡ－]|\\n|\\u00a0){1,3}"
_BORN = r"(?:19|20)?\d\d\.?(?:0[1-9]|1[0-2])\.?(?:0[1-9]|[12]\d|3[01])"
_RESIDENT = re.compile(rf"{_START}{_BORN}({_GAP}(?:뒷자리.{{0,2}}?)?)?[1-8]\d{{6}}{_END}")
_CARD = re.compile(
    rf"{_START}(?:\d{{14,19}}|\d{{4}}(?:(?:{_GAP})?\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}){_END}"
)
_LIST = re.compile(r"\d{4}(?: ?(?:[,\n]|\\n)\D{0,2}\d{4}){3}")
_PSEUDONYM = re.compile(r"masked-[0-9a-f]{16}")
_PSEUDONYM_LENGTH = 23
_PLAIN = {str, int, float, bool}
_IDS = ("user.id", "session.id", "conversation.id", "user_id", "session_id")


def _digits(found: re.Match[str]) -> list[int]:
    return [int(each) for each in found[0].replace("\\u00a0", "") if each.isdecimal()]


def _is_card(found: re.Match[str]) -> bool:
    """Digits in a card's groups are one even when mistyped. A bare number, or a list, must also pass Luhn's check."""
    digits = _digits(found)
    issued = digits[0] in (3, 4, 5, 6, 9) or 22 <= 10 * digits[0] + digits[1] <= 27
    luhn = sum(sum(divmod(digit * (1 + index % 2), 10)) for index, digit in enumerate(reversed(digits)))
    return issued and not (luhn % 10 and (found[0].isdecimal() or _LIST.fullmatch(found[0])))


def _without_cards(text: str) -> str:
    """Every window is tried, since the digits of a phone number or a date may stand right before a card's."""
    pieces, done, start = [], 0, 0
    while found := _CARD.search(text, start):
        if _is_card(found):
            pieces += [text[done : found.start()], MASK] if found.start() >= done else []
            done = max(done, found.end())
        start = found.start() + 1
    return "".join((*pieces, text[done:]))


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

        self._pseudonym, self._given = pseudonym, set[str]()
        self._patterns = [regex.compile(pattern) for pattern in patterns]

    def text(self, text: str) -> str:
        if _MAY_HOLD_ONE.search(text):
            text = _RESIDENT.sub(_masked_resident, _without_cards(text))
        for pattern in self._patterns:
            text = pattern.sub(self._masked_match if self._given else MASK, text, timeout=PATTERN_SECONDS)
        return text

    def _masked_match(self, found: Any) -> str:
        """A part of a pseudonym is left alone, or erasure would no longer find it."""
        start, end = max(0, found.end() - _PSEUDONYM_LENGTH), found.start() + _PSEUDONYM_LENGTH
        around = _PSEUDONYM.search(found.string, start, end)
        return found[0] if around and around[0] in self._given else MASK

    def _key(self, key: str, in_json: bool) -> str:
        """In JSON text, a key is left for a pattern that finds its value by it."""
        return self.text(key) if key[-1:].isdecimal() and not in_json else key

    def _entry(self, key: str, value: Any, depth: int, in_json: bool) -> Any:
        masked = self.value(value, depth, in_json)
        if key.endswith(_IDS) and masked != value:
            self._given.add(masked := self._pseudonym(str(opened(value))))
        return masked

    def _string(self, text: str, depth: int) -> str:
        """JSON is masked value by value: its escapes would hide a match, and a match could break it."""
        escaped = "\\u" in text
        if not (self._patterns or escaped or _MAY_HOLD_ONE.search(text)):
            return text
        if (whole := opened(text)) not in (text, None):
            with suppress(RecursionError):
                masked = self.value(whole, depth, in_json=True)
                if masked != whole or (self._patterns and escaped):  # With its own spacing, for the patterns below.
                    spacing = (", ", ": ") if '": ' in text else (",", ":")
                    text = json.dumps(masked, ensure_ascii=False, separators=spacing)
        return self.text(text)

    def attributes(self, given: dict[str, Any]) -> Any:
        """Most spans have only plain values and nothing to mask, which one search shows."""
        if not self._patterns and set(map(type, given.values())) <= _PLAIN:
            whole = "x".join((*given, *map(str, given.values())))
            if "\\u" not in whole and not _MAY_HOLD_ONE.search(whole):
                return given
        return self.value(given)

    def value(self, value: Any, depth: int = MOST_DEPTH, in_json: bool = False) -> Any:
        if isinstance(value, str):
            return self._string(value, depth)
        if not depth:
            raise RecursionError
        if isinstance(value, dict):
            return {
                self._key(key, in_json): self._entry(key, inner, depth - 1, in_json) for key, inner in value.items()
            }
        if isinstance(value, list):
            return [self.value(inner, depth - 1, in_json) for inner in value]
        is_number = type(value) in (int, float) and (in_json or (isinstance(value, int) and value > 10**12))
        return MASK if is_number and MASK in self.text(str(value)) else value

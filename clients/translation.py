"""English into Korean. The console's own texts are looked up whole.

Messages are made and stored in English, with names and numbers in them, so they are matched against forms such as
"There is no run {}.". In a form's Korean, {0} is the first gap's text as it is, and {t0} is that text translated.
"""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path

FOLDER = Path(__file__).parent / "korean"
_LONGEST = 2000
_DEEPEST = 8
_GAP = re.compile(r"\{(t?)(\d)\}")


@cache
def catalogue(name: str) -> dict[str, str]:
    return tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))


def worded(text: str, language: str, *values: object) -> str:
    text = catalogue("console").get(text, text) if language == "ko" else text
    return text.format(*values) if values else text


def translated(message: str, language: str) -> str:
    """What fits no form, such as another service's own words, stays as it is."""
    if language != "ko":
        return message
    return "\n".join(line if len(line) > _LONGEST else _korean(line, _DEEPEST) for line in message.split("\n"))


@cache
def _forms() -> list[tuple[list[str], str]]:
    """The one with most words of its own comes first."""
    forms = [(english.split("{}"), korean) for english, korean in catalogue("messages").items() if "{}" in english]
    return sorted(forms, key=lambda form: -sum(map(len, form[0])))


@lru_cache(maxsize=2000)
def _korean(text: str, depth: int) -> str:
    if whole := catalogue("messages").get(text) if "{}" not in text else None:
        return whole
    for words, korean in _forms() if depth else ():
        if gaps := _gaps(words, text):
            return _filled(korean, gaps, depth - 1)
    return text


def _filled(korean: str, gaps: list[str], depth: int) -> str:
    return _GAP.sub(lambda gap: _korean(gaps[int(gap[2])], depth) if gap[1] else gaps[int(gap[2])], korean)


def _gaps(words: list[str], text: str) -> list[str] | None:
    first, *between, last = words
    if len(text) < len(first) + len(last) or not (text.startswith(first) and text.endswith(last)):
        return None
    gaps, rest = [], text[len(first) : len(text) - len(last)]
    for word in between:
        gap, found, rest = rest.partition(word)
        if not found:
            return None
        gaps.append(gap)
    return [*gaps, rest]

"""A workflow's definition as text without its secrets, and the difference between two."""

import json
import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

MASK = "[masked]"
MOST_LINES = 5000
LONGEST_LINE = 4000
LINES_SHOWN = 200

_NAME = (
    r"(?:keys?|secret|pass(?:wd|word|phrase)?|pwd|token|credentials?|auth(?:orization)?"
    r"|cookie|signature|dsn|비밀번호|암호)"
)
_SECRET_NAME = re.compile(rf"{_NAME}$|hook(?:.?url)?$|secret|passw|credential|api.?key|private.?key", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"""(?P<kept>{_NAME}(?:\\?["'])?[ ]{{0,3}}[:=][ ]{{0,3}}(?:\\?["'])?(?:(?:bearer|basic)[ ])?"""
    r"""|\b(?:bearer|basic)[ ](?=\S*[\d=]))[^\s"'&,]+"""
    r"|(?<=://)[^\s/@]{1,200}(?=@)"
    r"|\b(?:sk|pk|rk|ghp|gho|ghs|hf|xox[a-z]|glpat)[-_][\w-]{8,}",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+_=]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_URL = re.compile(r"(://[^\s/]+)(/[^\s\"']+)")
_OPAQUE = re.compile(r"\w{16,}[\w-]*", re.ASCII)  # A webhook's address is its key.
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,32}-----|$)", re.DOTALL)


def _looks_random(found: re.Match[str]) -> str:
    word = found[0]
    parts = len(re.findall(r"\d+|[a-z]+|[A-Z]+", word))
    return MASK if len(word) >= 40 or ("-" in word) or parts > len(word) / 3 else word


def _text(text: str) -> str:
    named = _IN_TEXT.sub(lambda found: (found["kept"] or "") + MASK, text[:LONGEST_LINE])
    return _LONG_WORD.sub(_looks_random, _URL.sub(lambda url: url[1] + _OPAQUE.sub(MASK, url[2]), named))


def _lines(value: Any, place: str, depth: int) -> Iterator[str]:
    if isinstance(value, dict | list) and value and depth:
        # Such as {name: OPENAI_API_KEY, value: ...} in a list of variables.
        named = isinstance(value, dict) and any(
            _SECRET_NAME.search(str(value.get(key, ""))[-100:]) for key in ("name", "key")
        )
        for key, inner in (
            sorted(value.items(), key=lambda pair: str(pair[0])) if isinstance(value, dict) else enumerate(value)
        ):
            at = f"{place}[{key}]" if isinstance(value, list) else f"{place}.{_text(str(key))}".removeprefix(".")
            if _SECRET_NAME.search(str(key)[-100:]) or (named and key not in ("name", "key")):
                yield f"{at}: {MASK}"
            else:
                yield from _lines(inner, at, depth - 1)
    elif isinstance(value, str):
        lines = _KEY_BLOCK.sub(MASK, value).splitlines() or [""]
        if place and len(lines) > 1:
            yield f"{place}:"
        start = "" if not place else "    " if len(lines) > 1 else f"{place}: "
        yield from (start + _text(line) for line in lines)
    else:
        yield f"{place}: {json.dumps(value, default=str) if depth else '…'}"


def masked_text(definition: Any) -> str:
    """One line for each value, and for each line of a prompt. In doubt, a value is masked."""
    return "\n".join(islice(_lines(definition, "", 30), MOST_LINES))


def difference(before: str, after: str) -> list[str]:
    """Lines that start with -, + or a space; and … where some are left out."""
    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=1))[3:]
    return ["…" if line.startswith("@@") else line for line in lines[:LINES_SHOWN]] + ["…"] * (len(lines) > LINES_SHOWN)

"""The few ways in which text from outside is made uniform."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

# PostgreSQL refuses NUL, and UTF-8 has no form for half a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SEPARATORS = re.compile(r"[\s_-]+")

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON with real characters."""
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def column_name(header: str) -> str:
    """`Best Answer` and `best-answer` are both `best_answer`."""
    return _SEPARATORS.sub("_", unicodedata.normalize("NFKC", header).replace("\ufeff", "").strip().casefold())


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def short_digest(value: Any) -> str:
    return digest(value)[:16]


def excerpt(text: str, length: int = 200) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known name, or all of them when none is near."""
    names = sorted(known)
    if nearest := get_close_matches(wrong.casefold(), names, n=1, cutoff=0.5):
        return f"Did you mean '{nearest[0]}'?"
    return f"Known: {excerpt(', '.join(names), 400)}." if names else "None is defined."

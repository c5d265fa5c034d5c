"""Numbers, addresses and texts as the pages show them."""

import json
import re
from datetime import datetime
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape

from ...decisions import wording

LONGEST_TEXT = 20_000
MOST_WORDS_COMPARED = 1500


def url(*parts: object, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "", [])}, doseq=True)
    return "/" + "/".join(quote(str(part), safe="") for part in parts) + (f"?{given}" if given else "")


def number(value: float | None, signed: bool = False) -> str:
    return "–" if value is None else wording.number(value, signed)


def whole(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def percent(share: float | None, places: int = 1) -> str:
    return "–" if share is None else f"{100 * share:z.{places}f}%"


def interval(ends: list[float] | None, places: int = 2) -> str:
    return wording.interval(ends, places).replace(" to ", " – ") if ends else "–"


def band(score: float | None, direction: str = "higher") -> str:
    """Green from 80, yellow from 50, else red; mirrored where lower is better."""
    if score is None:
        return ""
    good = round(score if direction == "higher" else 1 - score, 9)
    return "good" if good >= 0.8 else "warn" if good >= 0.5 else "bad"


def duration(seconds: float | None) -> str:
    if not seconds:  # Zero is what a sender that gave no time has.
        return "–"
    if seconds < 60:
        return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    return f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def between(start: str | None, end: str | None) -> float | None:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() if start and end else None


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def prose(value: Any) -> str:
    """Exports have the whole of a very long text."""
    text = value if isinstance(value, str) else as_json(value, 2)
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]} …"


def coded(message: str) -> Markup:
    """With what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def differences(before: str, after: str) -> tuple[list[tuple[str, bool]], ...]:
    """Each text in pieces, and whether the other lacks that piece."""
    old, new = (re.findall(r"\w+\s*|\W", prose(text)) for text in (before, after))
    if max(len(old), len(new)) > MOST_WORDS_COMPARED:
        return [("".join(old), False)], [("".join(new), False)]
    steps = SequenceMatcher(None, old, new).get_opcodes()
    return (
        [("".join(old[start:end]), step != "equal") for step, start, end, _, _ in steps if end > start],
        [("".join(new[start:end]), step != "equal") for step, _, _, start, end in steps if end > start],
    )


FILTERS = {
    each.__name__: each
    for each in (number, whole, percent, interval, band, duration, between, as_json, prose, coded, differences)
}

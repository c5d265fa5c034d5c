"""Pydantic's errors as sentences that name the place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .errors import BadSetting, BadSettings
from .text import as_text, excerpt

MOST_PROBLEMS = 10
_WANTED = {
    **dict.fromkeys(("model_type", "dict_type", "model_attributes_type"), "must be a mapping of keys to values"),
    "list_type": "must be a list, in [brackets] or with a dash before each entry",
}


def problems_of(errors: Iterable[Mapping[str, Any]], place: Sequence[str | int] = ()) -> Iterator[BadSetting]:
    for each in errors:
        at = (*place, *(part for part in each["loc"] if part != "[key]"))
        cause = each.get("ctx", {}).get("error")
        if isinstance(cause, ValueError):
            yield BadSetting(str(cause), *at, *getattr(cause, "place", ()))
        elif each["type"] == "missing":
            yield BadSetting("is required", *at)
        elif each["input"] is None:
            yield BadSetting("has no value", *at)
        else:
            wanted = _WANTED.get(each["type"]) or each["msg"]
            # A mapping or a list could hold a secret.
            given = "" if isinstance(each["input"], dict | list) else f", not '{excerpt(as_text(each['input']), 60)}'"
            yield BadSetting(wanted.replace("Input should", "must").replace("String should", "must") + given, *at)


def describe(problem: BadSetting) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem.place).removeprefix(".")
    return f"{place}: {problem}" if place else str(problem)


def first_few(lines: Sequence[str]) -> str:
    lines = list(dict.fromkeys(lines))  # Two checks can find the same thing.
    more = [f"... and {len(lines) - MOST_PROBLEMS} more"] if len(lines) > MOST_PROBLEMS else []
    return "\n".join([*lines[:MOST_PROBLEMS], *more])


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    return first_few([describe(problem) for problem in problems_of(errors)])


def refusal(problems: Iterable[BadSetting]) -> BadSettings:
    found = list({describe(problem): problem for problem in problems}.values())
    return BadSettings(first_few([describe(problem) for problem in found]), found)

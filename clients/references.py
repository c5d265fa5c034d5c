"""`${NAME}` references, which are filled in only where a call is made."""

import os
import re
from typing import Any

from ..models.channels import Channel
from ..models.connections import Connection
from ..models.errors import BadInput
from ..models.fields import REFERENCE, Settings, is_secret_name
from ..models.text import to_json


def resolve(text: str) -> str:
    return REFERENCE.sub(_value, text)


def resolve_all(value: Any, secrets: bool = True) -> Any:
    """In a JSON value. Without `secrets`, what stands under a secret's name stays a reference."""
    if isinstance(value, dict):
        return {k: resolve_all(v, secrets) if secrets or not is_secret_name(k) else v for k, v in value.items()}
    if isinstance(value, list):
        return [resolve_all(inner, secrets) for inner in value]
    return resolve(value) if isinstance(value, str) else value


def _value(reference: re.Match[str]) -> str:
    if value := os.environ.get(reference[1], "").strip():
        return value
    raise BadInput(f"the environment variable {reference[1]} is not set")


def unset_references(settings: Settings) -> list[str]:
    names = REFERENCE.findall(to_json(settings.written()))
    return sorted({name for name in names if not os.environ.get(name, "").strip()})


def without_values(text: str, settings: Settings) -> str:
    """With every variable that any of these settings refer to taken back out."""
    return _replace(text, _values(to_json(settings.written()), shortest=6))


class Redactor:
    """Takes the values of a connection's references back out of what the service says."""

    def __init__(self, settings: Connection | Channel) -> None:
        self._all = _values(to_json(settings.written()), shortest=4)
        # A short key may be an ordinary word, and an answer that is altered scores differently.
        self._keys = [(key, _leaked(name)) for key, name in _values(_keys_in(settings), shortest=12)]
        self.marks = key_marks(settings)

    def message(self, text: str) -> str:
        return _replace(text, self._all)

    def content(self, text: str) -> str:
        return _replace(text, self._keys)

    def restored(self, text: str) -> str:
        """What the service really said."""
        return _replace(text, [(mark, key) for key, mark in self._keys])


def _keys_in(settings: Connection | Channel) -> str:
    headers = (value for name, value in settings.headers.items() if is_secret_name(name))
    return " ".join((getattr(settings, "api_key", None) or "", *headers))


def _leaked(reference: str) -> str:
    """Not the bare reference, which an answer may hold for reasons of its own."""
    return f"[leaked {reference}]"


def key_marks(settings: Connection | Channel) -> list[str]:
    """What stands in a stored answer where it held a key."""
    return sorted({_leaked(found[0]) for found in REFERENCE.finditer(_keys_in(settings))})


def _values(text: str, shortest: int) -> list[tuple[str, str]]:
    found = {os.environ.get(name, "").strip(): f"${{{name}}}" for name in REFERENCE.findall(text)}
    return sorted((pair for pair in found.items() if len(pair[0]) >= shortest), key=lambda pair: -len(pair[0]))


def _replace(text: str, values: list[tuple[str, str]]) -> str:
    for value, reference in values:
        text = text.replace(value, reference)
    return text

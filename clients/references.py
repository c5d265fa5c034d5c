"""`${NAME}` references, which are filled in only where a call is made."""

import os
import re

from ..models.channels import Channel
from ..models.connections import Connection
from ..models.errors import BadInput
from ..models.fields import REFERENCE, Settings, is_secret_name
from ..models.text import to_json


def resolve(text: str) -> str:
    return REFERENCE.sub(_value, text)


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
        keys = [
            getattr(settings, "api_key", None) or "",
            *(v for k, v in settings.headers.items() if is_secret_name(k)),
        ]
        # A short key may be an ordinary word, and an answer that is altered scores differently.
        self._keys = _values(" ".join(keys), shortest=12)

    def message(self, text: str) -> str:
        return _replace(text, self._all)

    def content(self, text: str) -> str:
        return _replace(text, self._keys)


def _values(text: str, shortest: int) -> list[tuple[str, str]]:
    found = {os.environ.get(name, "").strip(): f"${{{name}}}" for name in REFERENCE.findall(text)}
    return sorted((pair for pair in found.items() if len(pair[0]) >= shortest), key=lambda pair: -len(pair[0]))


def _replace(text: str, values: list[tuple[str, str]]) -> str:
    for value, reference in values:
        text = text.replace(value, reference)
    return text

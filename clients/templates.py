"""`{{name}}` templates. A template is split once, so nothing that is put into it is ever expanded again."""

import json
from collections.abc import Callable
from typing import Any

from ..models.errors import CallFailed
from ..models.fields import PLACEHOLDER
from ..models.text import as_text, column_name, excerpt

Lookup = Callable[[str], Any]


def variables(template: Any) -> set[str]:
    """The names used anywhere in a text, or in a JSON value."""
    if isinstance(template, str):
        return {column_name(name) for name, _ in PLACEHOLDER.findall(template)}
    inner = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return {name for value in inner for name in variables(value)}


def text_template(
    text: str, literal: Callable[[str], str] = str, quote: Callable[[str], str] = str
) -> Callable[[Lookup], str]:
    """`literal` is applied to the template's own text, and `quote` to each value."""
    parts = PLACEHOLDER.split(text)
    first = literal(parts[0])
    rest = [(column_name(name), literal(after)) for name, after in zip(parts[1::3], parts[3::3], strict=True)]
    return lambda lookup: first + "".join(quote(as_text(lookup(name))) + after for name, after in rest)


def json_template(template: Any, literal: Callable[[str], str]) -> Callable[[Lookup], Any]:
    """A string that is one placeholder becomes the value itself. In a list, a list value is spliced in."""
    if isinstance(template, dict):
        fields = {key: json_template(value, literal) for key, value in template.items()}
        return lambda lookup: {key: fill(lookup) for key, fill in fields.items()}
    if isinstance(template, list):
        members = [(json_template(value, literal), isinstance(value, str)) for value in template]
        return lambda lookup: [each for fill, splice in members for each in _members(fill(lookup), splice)]
    if not isinstance(template, str):
        return lambda _: template
    if whole := PLACEHOLDER.fullmatch(template):
        name = column_name(whole[1])
        return (lambda lookup: _parsed(name, lookup(name))) if whole[2] else (lambda lookup: lookup(name))
    return text_template(template, literal)


def _members(value: Any, splice: bool) -> list[Any]:
    return value if splice and isinstance(value, list) else [value]


def _parsed(name: str, value: Any) -> Any:
    try:
        return json.loads(value or "null") if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise CallFailed(f"the request needs JSON in the column '{name}', which holds: {excerpt(value, 60)}") from None

"""JSONPath (RFC 9535), which also steps into JSON that is stored as a string."""

import json
from functools import cache
from typing import Any

import jsonpath
from jsonpath import JSONPath, JSONPathMatch

_ENVIRONMENT = jsonpath.JSONPathEnvironment(strict=True)


class Path:
    def __init__(self, text: str) -> None:
        compiled = _ENVIRONMENT.compile(text)
        assert isinstance(compiled, JSONPath)
        self.text = text
        self._steps = [
            (step, JSONPath(env=_ENVIRONMENT, segments=[step]).singular_query()) for step in compiled.segments
        ]

    def find(self, document: Any) -> list[Any] | None:
        """The values matched, or None if the document does not have this shape.

        `$.docs[*].text` gives [] when `docs` is an empty list: nothing was retrieved, which is a result.
        """
        nodes = [JSONPathMatch(filter_context={}, obj=document, parent=None, path="$", parts=(), root=document)]
        for step, singular in self._steps:
            for node in nodes:
                node.obj = _opened(node.obj)
            try:
                found = list(step.resolve(nodes))
            except (jsonpath.JSONPathError, RecursionError):
                return None
            if not found:
                return [] if not singular and all(isinstance(node.obj, list) for node in nodes) else None
            nodes = found
        return [node.obj for node in nodes]

    def first(self, document: Any) -> Any:
        found = self.find(document)
        return found[0] if found else None


@cache
def path(text: str) -> Path:
    return Path(text)


def _opened(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value

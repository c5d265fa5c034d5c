"""JSONPath (RFC 9535), which also steps into JSON that is stored as a string."""

import json
import threading
import time
from functools import cache
from typing import Any

import jsonpath
from jsonpath import JSONPath, JSONPathMatch
from jsonpath.function_extensions import Search

from ..models.errors import CallFailed
from .patience import Patience

CPU_SECONDS = 2

_finding = threading.local()


def _time_left() -> float:
    if (left := _finding.until - time.thread_time()) <= 0:
        raise TimeoutError
    return left


class _Regex(Search):
    def __init__(self, whole: bool) -> None:
        super().__init__(thread_safe=True)
        self._method = "fullmatch" if whole else "search"

    def __call__(self, value: object, pattern: object) -> bool:
        if not (isinstance(value, str) and isinstance(pattern, str) and (compiled := self.check_cache(pattern))):
            return False
        return bool(getattr(compiled, self._method)(value, timeout=_time_left(), concurrent=True))


class _Bounded(jsonpath.JSONPathEnvironment):
    """Filters can nest, and hold regular expressions. Each asks here whether it holds."""

    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions |= {"match": _Regex(whole=True), "search": _Regex(whole=False)}

    def is_truthy(self, obj: object) -> bool:
        _time_left()
        return super().is_truthy(obj)


_ENVIRONMENT = _Bounded(strict=True)


class Path:
    def __init__(self, text: str) -> None:
        compiled = _ENVIRONMENT.compile(text)
        assert isinstance(compiled, JSONPath)
        self.text, self._patience = text, Patience()
        self._steps = [
            (step, JSONPath(env=_ENVIRONMENT, segments=[step]).singular_query()) for step in compiled.segments
        ]

    def find(self, document: Any) -> list[Any] | None:
        """The values matched, or None if the document does not have this shape.

        `$.docs[*].text` gives [] when `docs` is an empty list: nothing was retrieved, which is a result.
        """
        _finding.until = time.thread_time() + CPU_SECONDS
        try:
            return self._patience.attempt(self._find, document)
        except TimeoutError:
            raise CallFailed(f"the path {self.text} took over {CPU_SECONDS} s") from None

    def _find(self, document: Any) -> list[Any] | None:
        nodes = [JSONPathMatch(filter_context={}, obj=document, parent=None, path="$", parts=(), root=document)]
        for step, singular in self._steps:
            for node in nodes:
                node.obj = _opened(node.obj)
            try:
                found = [node for node in step.resolve(nodes) if singular or _time_left()]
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

"""A metric that is a function of the user's."""

import asyncio
import importlib
import inspect
import numbers
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import Field, JsonValue

from ..models.errors import BadSetting, Unscorable
from ..models.fields import Concurrency, Positive
from ..models.items import Item, Score
from ..models.text import digest, excerpt, short_digest
from .base import NO_CONTEXTS, NO_EXPECTED, Library, Metric, Sample
from .isolation import Isolated
from .registry import plug_ins

_ARGUMENTS: dict[str, Callable[[Sample], Any]] = {
    "question": lambda sample: sample.item.question,
    "answer": lambda sample: sample.answer.text,
    "output": lambda sample: sample.answer.text,
    "expected": lambda sample: sample.item.answer,
    "contexts": lambda sample: sample.answer.contexts,
    "history": lambda sample: [dict(message) for message in sample.answer.history],
    "item": lambda sample: sample.item.row(),
}


class Python(Metric):
    """What a function returns: a number, a bool, or a (number, reasoning) pair."""

    limits = ("function", "timeout", "concurrency")

    function: str
    """file.py:name, package.module:name, or the name of a plug-in."""
    args: dict[str, JsonValue] = Field(default_factory=dict)
    """More keyword arguments."""
    timeout: Positive = 60
    concurrency: Concurrency = 4
    _source: str
    _wanted: list[str]
    _required: list[str]
    _isolated: Isolated

    def prepare(self, library: Library) -> None:
        try:
            call, self._source = _load(self.function, library.folder)
            parameters = inspect.signature(call).parameters
        except BadSetting:
            raise
        except (Exception, SystemExit) as error:
            raise BadSetting(f"cannot load {self.function}: {_describe(error)}", "function") from None
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        self._wanted = [name for name in _ARGUMENTS if takes_any or name in parameters]
        self._required = [name for name, each in parameters.items() if each.default is each.empty]
        if {"answer", "output"} <= parameters.keys():
            raise BadSetting(
                "answer and output are both the workflow's answer. The golden set's is expected", "function"
            )
        try:
            inspect.signature(call).bind(**dict.fromkeys(self._wanted), **self.args)
        except TypeError as error:
            message = f"{self.function}: {error}. It can take {', '.join(_ARGUMENTS)}, and the keys of args"
            raise BadSetting(message, "function") from None
        make = partial(_caller, self.function, library.folder.absolute(), self._source)
        self._isolated = Isolated(self.function, make, self.concurrency, self.timeout)

    def identity(self) -> Any:
        return [super().identity(), self.function.rpartition(":")[2], digest(self._source)]

    def columns(self) -> tuple[()] | None:
        return None if "item" in self._wanted else ()

    def lacks(self, item: Item) -> str | None:
        return NO_EXPECTED if "expected" in self._required and not item.answer else None

    async def score(self, sample: Sample) -> Score:
        if "contexts" in self._required and sample.answer.documents is None:
            raise Unscorable(NO_CONTEXTS)
        return await self._isolated.score({name: _ARGUMENTS[name](sample) for name in self._wanted} | self.args)


def _caller(reference: str, folder: Path, source: str) -> Callable[[dict[str, Any]], Score]:
    function = _load(reference, folder, source)[0]

    def call(arguments: dict[str, Any]) -> Score:
        try:
            result = function(**arguments)
            return _as_score(asyncio.run(result) if inspect.iscoroutine(result) else result)
        except Unscorable:
            raise
        except (Exception, SystemExit) as error:
            raise Unscorable(_describe(error)) from None

    return call


def _describe(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {excerpt(str(error))}{place}"


def _as_score(result: Any) -> Score:
    match result:
        case Score():
            return result
        case (value, str() | None as reasoning):
            pass
        case {"score": value}:
            reasoning = result.get("reasoning")
        case _:
            value, reasoning = result, None
    if type(value).__module__ == "numpy":
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise Unscorable(f"the function returned {excerpt(repr(result), 60)}, not a number")
    return Score(float(value), None if reasoning is None else str(reasoning))


def _load(reference: str, folder: Path, source: str | None = None) -> tuple[Callable[..., Any], str]:
    """The function, and the text of its file. With `source`, an edit to the file since then does not count."""
    where, _, name = reference.rpartition(":")
    if not where:
        if name not in plug_ins():
            raise BadSetting(f"'{name}' is no installed plug-in. For your own, write file.py:function", "function")
        where, name = plug_ins()[name].module, plug_ins()[name].attr
    path = folder / (where if where.endswith(".py") else f"{where}.py")
    if where.endswith(".py") or path.is_file():
        source = source or path.read_text(encoding="utf-8-sig")
        return getattr(_run_file(path, source), name), source
    function = getattr(importlib.import_module(where), name)
    return function, inspect.getsource(sys.modules[function.__module__])


def _run_file(path: Path, source: str) -> ModuleType:
    """Runs the very text that is hashed, once for each version of it."""
    name = f"qualgate_metric_{short_digest([str(path), source])}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]

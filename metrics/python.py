"""A metric that is a function of the user's."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from ..models.errors import BadSetting, Unscorable
from ..models.fields import Concurrency, Positive
from ..models.items import Item, Score
from ..models.text import digest, excerpt
from .base import NO_CONTEXTS, NO_EXPECTED, Library, Metric, Sample
from .isolation import Isolated, seconds_to_load
from .loading import loaded_apart
from .registry import plug_ins
from .user_code import Code, caller, describer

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
    _isolated: Isolated[Score]

    def prepare(self, library: Library) -> None:
        code = _find(self.function, library.folder.absolute())
        if isinstance(found := loaded_apart(code, partial(describer, code), seconds_to_load(self.timeout)), str):
            raise BadSetting(f"cannot load {self.function}: {found}", "function")
        parameters, self._source = found.signature.parameters, found.source
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        self._wanted = [name for name in _ARGUMENTS if takes_any or name in parameters]
        self._required = [name for name, each in parameters.items() if each.default is each.empty]
        if {"answer", "output"} <= parameters.keys():
            raise BadSetting(
                "answer and output are both the workflow's answer. The golden set's is expected", "function"
            )
        try:
            found.signature.bind(**dict.fromkeys(self._wanted), **self.args)
        except TypeError as error:
            message = f"{self.function}: {error}. It can take {', '.join(_ARGUMENTS)}, and the keys of args"
            raise BadSetting(message, "function") from None
        self._isolated = Isolated(self.function, partial(caller, code), self.concurrency, self.timeout)

    def identity(self) -> Any:
        return [super().identity(), self.function.rpartition(":")[2], digest(self._source)]

    def reads_contexts(self) -> bool:
        return "contexts" in self._wanted

    def columns(self) -> tuple[()] | None:
        return None if "item" in self._wanted else ()

    def lacks(self, item: Item) -> str | None:
        return NO_EXPECTED if "expected" in self._required and not item.answer else None

    async def score(self, sample: Sample) -> Score:
        if "contexts" in self._required and sample.answer.documents is None:
            raise Unscorable(NO_CONTEXTS)
        return await self._isolated.score({name: _ARGUMENTS[name](sample) for name in self._wanted} | self.args)


def _find(reference: str, folder: Path) -> Code:
    where, _, name = reference.rpartition(":")
    if not where:
        if name not in plug_ins():
            raise BadSetting(f"'{name}' is no installed plug-in. For your own, write file.py:function", "function")
        where, name = plug_ins()[name].module, plug_ins()[name].attr
    path = folder / (where if where.endswith(".py") else f"{where}.py")
    try:
        if where.endswith(".py") or path.is_file():
            return Code(str(path), name, path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = f"{type(error).__name__}: {excerpt(str(error))}"
        raise BadSetting(f"cannot load {reference}: {cause}", "function") from None
    return Code(where, name, None)

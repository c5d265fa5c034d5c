"""Loading and calling a user's function. This runs only in an isolated process, and so imports little."""

import asyncio
import importlib
import inspect
import numbers
import sys
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, cast

from ..models.errors import Unscorable
from ..models.items import Score
from ..models.text import excerpt, short_digest


class Code(NamedTuple):
    """A function in a module, or in a file with this very text: a later edit does not count."""

    where: str
    name: str
    text: str | None


class Described(NamedTuple):
    signature: inspect.Signature
    source: str
    """Of its file, and of the modules under that file's folder which it imports."""
    helpers: dict[Path, int]
    """When each of those was written."""


def describer(code: Code) -> Callable[[None], Described]:
    function, source = _load(code)
    # Defaults and annotations can be the user's own objects, which the parent must not unpickle.
    plain = [
        inspect.Parameter(each.name, each.kind, default=each.empty if each.default is each.empty else None)
        for each in inspect.signature(function).parameters.values()
    ]
    helpers = {} if code.text is None else {file: file.stat().st_mtime_ns for file in _helpers_of(Path(code.where))}
    source = "\0".join([source, *(file.read_text("utf-8-sig", "replace") for file in helpers)])
    return lambda _: Described(inspect.Signature(plain), source, helpers)


def caller(code: Code) -> Callable[[dict[str, Any]], Score]:
    function = _load(code)[0]

    def call(arguments: dict[str, Any]) -> Score:
        try:
            result = function(**arguments)
            return _as_score(asyncio.run(result) if inspect.iscoroutine(result) else result)
        except Unscorable:
            raise
        except (Exception, SystemExit) as error:
            raise Unscorable(_cause(error)) from None

    return call


def _cause(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {excerpt(str(error))}{place}"


def _as_score(result: Any) -> Score:
    match result:
        case Score(value, reasoning) | (value, str() | None as reasoning):
            pass
        case {"score": value}:
            reasoning = result.get("reasoning")
        case _:
            value, reasoning = result, None
    if type(value).__module__ == "numpy":
        value = cast(Any, value).item()
    if not isinstance(value, numbers.Real):
        raise Unscorable(f"the function returned {excerpt(repr(result), 60)}, not a number")
    return Score(float(value), None if reasoning is None else str(reasoning))


def _load(code: Code) -> tuple[Callable[..., Any], str]:
    """The function, and the text of its file."""
    try:
        if code.text is not None:
            return getattr(_run_file(Path(code.where), code.text), code.name), code.text
        function = getattr(importlib.import_module(code.where), code.name)
        return function, inspect.getsource(sys.modules[function.__module__])
    except (Exception, SystemExit) as error:
        raise Unscorable(_cause(error)) from None


def _helpers_of(path: Path) -> list[Path]:
    """Installed packages are none, though a virtual environment may lie in the same folder."""
    modules = (module for name, module in list(sys.modules.items()) if not name.startswith("qualgate"))
    files = {Path(file) for module in modules if (file := getattr(module, "__file__", None))}
    installed = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    own = (file for file in files if file.suffix == ".py" and file.is_relative_to(path.parent))
    return sorted(file for file in own if not any(map(file.is_relative_to, installed)))


def _run_file(path: Path, text: str) -> ModuleType:
    name = f"qualgate_metric_{short_digest(str(path))}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    exec(compile(text, path, "exec"), module.__dict__)
    return module

"""What a user's function takes, found out once, in another process, and never while a lock is held."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from ..models.errors import Unscorable
from .isolation import Isolated
from .user_code import Code, Described, describer

KEEP_ERROR = 5
"""Seconds. The cause may be outside the file, such as a missing package."""
KEEP_TIMEOUT = 600

P = ParamSpec("P")
T = TypeVar("T")


class _Load(threading.Thread):
    def __init__(self, code: Code, seconds: float) -> None:
        super().__init__(daemon=True)
        self._code, self._seconds = code, seconds
        self.outcome: Described | str = "it was not loaded"
        self.began, self.good_until = time.monotonic(), float("inf")
        self.start()

    def run(self) -> None:
        try:
            self.outcome = Isolated("loading it", partial(describer, self._code), 1, self._seconds).call(None)
        except (Unscorable, OSError) as error:
            timed_out = time.monotonic() - self.began >= self._seconds
            self.outcome = str(error)
            self.good_until = time.monotonic() + (KEEP_TIMEOUT if timed_out else KEEP_ERROR)

    def is_stale(self, since: float) -> bool:
        helpers = self.outcome.helpers if isinstance(self.outcome, Described) else {}
        edited = any(not file.exists() or file.stat().st_mtime_ns != then for file, then in helpers.items())
        return edited or self.good_until < since


class StillLoading(Exception):
    def __init__(self, load: threading.Thread) -> None:
        self.wait = load.join


_loads: dict[tuple[Code, float], _Load] = {}
_starting = threading.Lock()
_hurry: ContextVar[tuple[float, float] | None] = ContextVar("hurry", default=None)


def described(code: Code, seconds: float) -> Described | str:
    """Or why it cannot be loaded."""
    since, patience = _hurry.get() or (time.monotonic(), None)
    with _starting:
        if (load := _loads.get((code, seconds))) is None or load.is_stale(since):
            load = _loads[code, seconds] = _Load(code, seconds)
    load.join(None if patience is None else load.began + patience - time.monotonic())
    if load.is_alive():
        raise StillLoading(load)
    return load.outcome


@contextmanager
def in_a_hurry(seconds: float) -> Iterator[None]:
    """Inside, a load that takes longer goes on in the background, and raises StillLoading."""
    token = _hurry.set((time.monotonic(), seconds))
    try:
        yield
    finally:
        _hurry.reset(token)


def loading_first(transaction: Callable[P, T]) -> Callable[P, T]:
    """A transaction that meets a load is rolled back, and tried again when that has ended."""

    @wraps(transaction)
    def until_loaded(*arguments: P.args, **options: P.kwargs) -> T:
        with in_a_hurry(0):
            while True:
                try:
                    return transaction(*arguments, **options)
                except StillLoading as loading:
                    loading.wait()

    return until_loaded

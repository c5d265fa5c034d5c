"""Users' code is first loaded once, in another process, and never while a lock is held."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ..models.errors import Unscorable
from .isolation import Isolated
from .user_code import Described

KEEP_ERROR = 5
"""Seconds. The cause may be outside the file, such as a missing package."""
KEEP_TIMEOUT = 600

P = ParamSpec("P")
T = TypeVar("T")


class _Load(threading.Thread):
    def __init__(self, make: Callable[[], Callable[[None], Any]], seconds: float) -> None:
        super().__init__(daemon=True)
        self._make, self._seconds = make, seconds
        self.outcome: Any = "it was not loaded"
        self.began, self.good_until = time.monotonic(), float("inf")
        self.start()

    def run(self) -> None:
        try:
            self.outcome = Isolated("loading it", self._make, 1, self._seconds).call(None)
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


_loads: dict[tuple[Hashable, float], _Load] = {}
_starting = threading.Lock()
_hurry: ContextVar[tuple[float, float] | None] = ContextVar("hurry", default=None)


def loaded_apart(key: Hashable, make: Callable[[], Callable[[None], T]], seconds: float) -> T | str:
    """What the function that `make` gives says of the code, or why that cannot be loaded."""
    since, patience = _hurry.get() or (time.monotonic(), None)
    with _starting:
        if (load := _loads.get((key, seconds))) is None or load.is_stale(since):
            load = _loads[key, seconds] = _Load(make, seconds)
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

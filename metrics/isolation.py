"""Running users' code in processes of its own: a thread that hangs cannot be stopped, and can stall all others."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

from ..clients.patience import Patience
from ..models.errors import Unscorable
from .threads import Threads

LOAD_SECONDS = 60
_TIMED_OUT = 1  # What faulthandler exits with.
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import work; work()"

T = TypeVar("T")


class _Question(NamedTuple):
    text: Any


def seconds_to_load(seconds_to_call: float) -> float:
    return max(LOAD_SECONDS, seconds_to_call)


class Isolated(Generic[T]):
    """`make` gives the function to call. It is pickled, and called once in each process."""

    def __init__(self, what: str, make: Callable[[], Callable[[Any], T]], at_once: int, seconds: float) -> None:
        self._what, self._make, self._seconds = what, make, seconds
        self._threads, self._patience = Threads(at_once), Patience()
        self._idle: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _end, self._idle)

    async def score(self, argument: Any, answer: Callable[[Any], Any] | None = None) -> T:
        return await self._threads.run(lambda: self.call(argument, answer))

    def call(self, argument: Any, answer: Callable[[Any], Any] | None = None) -> T:
        """`answer` serves the function's calls of `ask_parent`."""
        too_slow = Unscorable(f"{self._what} took over {self._seconds:g} s")
        if self._patience.is_spent:
            raise too_slow
        try:
            worker, messages = self._idle.pop(), [argument]
        except IndexError:
            command = [sys.executable, "-c", _WORKER, *sys.path]
            messages = [(self._make, seconds_to_load(self._seconds), self._seconds), argument]
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            outcome = _exchange(worker, messages)
            while answer and isinstance(outcome, _Question):
                outcome = _exchange(worker, [answer(outcome.text)])
        except (EOFError, OSError, pickle.UnpicklingError):
            _end([worker])
            self._patience.note(timed_out=True)
            ended = Unscorable(f"{self._what} ended its process, with code {worker.returncode}")
            raise too_slow if worker.returncode == _TIMED_OUT else ended from None
        except BaseException:
            _end([worker])
            raise
        self._patience.note(timed_out=False)
        self._idle.append(worker)
        if isinstance(outcome, str):
            raise Unscorable(outcome)
        return outcome


def _exchange(worker: Any, messages: list[Any]) -> Any:
    for message in messages:
        pickle.dump(message, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _end(workers: list[Any]) -> None:
    for worker in workers:
        with suppress(OSError):
            worker.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(1)
        worker.kill()
        worker.wait()
        worker.stdout.close()


class _Worker:
    """This process, when it is an isolated one. faulthandler's watchdog needs no GIL, and so ends any hang."""

    current: "_Worker"

    def __init__(self) -> None:
        self.requests: BinaryIO = os.fdopen(os.dup(0), "rb")
        self._replies, self._nowhere = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nowhere, 0)
        os.dup2(2, 1)  # What the code prints must reach neither the pipe nor the command's result.
        self._until = 0.0

    def allow(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._nowhere)

    def send(self, message: Any) -> None:
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        pickle.dump(message, self._replies)
        self._replies.flush()

    def ask(self, text: Any) -> Any:
        seconds = max(self._until - time.monotonic(), 0.001)
        try:
            self.send(_Question(text))
            answer = pickle.load(self.requests)
        except (EOFError, BrokenPipeError):
            os._exit(0)
        self.allow(seconds)
        return answer


def ask_parent(text: Any) -> Any:
    """The wait does not count against the function's time."""
    return _Worker.current.ask(text)


def work() -> None:
    """Until its parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    worker = _Worker.current = _Worker()
    with suppress(EOFError, BrokenPipeError):
        (make, to_load, seconds), call = pickle.load(worker.requests), None
        while True:
            argument = pickle.load(worker.requests)
            try:
                if call is None:
                    worker.allow(to_load)
                    call = make()
                worker.allow(seconds)
                outcome = call(argument)
            except Unscorable as error:
                outcome = str(error)
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"[:200]
            worker.send(outcome)
    os._exit(0)  # Without waiting for any thread that the code has left.

"""Running users' code in processes of its own: a thread that hangs cannot be stopped, and can stall all others."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from ..clients.patience import Patience
from ..models.errors import Unscorable
from .threads import Threads

LOAD_SECONDS = 60
_TIMED_OUT = 1  # What faulthandler exits with.
_WORKER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import work; work()"

T = TypeVar("T")


def seconds_to_load(seconds_to_call: float) -> float:
    return max(LOAD_SECONDS, seconds_to_call)


class Isolated(Generic[T]):
    """`make` gives the function to call. It is pickled, and called once in each process."""

    def __init__(self, what: str, make: Callable[[], Callable[[Any], T]], at_once: int, seconds: float) -> None:
        self._what, self._make, self._seconds = what, make, seconds
        self._threads, self._patience = Threads(at_once), Patience()
        self._idle: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _end, self._idle)

    async def score(self, argument: Any) -> T:
        return await self._threads.run(lambda: self.call(argument))

    def call(self, argument: Any) -> T:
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
        except (EOFError, OSError, pickle.UnpicklingError):
            _end([worker])
            self._patience.note(timed_out=True)
            ended = Unscorable(f"{self._what} ended its process, with code {worker.returncode}")
            raise too_slow if worker.returncode == _TIMED_OUT else ended from None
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


def work() -> None:
    """Until its parent closes the pipe or dies. faulthandler's watchdog needs no GIL, and so ends any hang."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests, replies, nowhere = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)  # What the code prints must reach neither the pipe nor the command's result.
    with suppress(EOFError, BrokenPipeError):
        (make, to_load, seconds), call = pickle.load(requests), None
        while True:
            argument = pickle.load(requests)
            try:
                if call is None:
                    faulthandler.dump_traceback_later(to_load, exit=True, file=nowhere)
                    call = make()
                faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
                outcome = call(argument)
            except Unscorable as error:
                outcome = str(error)
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"[:200]
            faulthandler.cancel_dump_traceback_later()
            sys.stdout.flush()
            pickle.dump(outcome, replies)
            replies.flush()
    os._exit(0)  # Without waiting for any thread that the code has left.

"""An event loop whose clock jumps ahead whenever it would wait, so that minutes of backoff take no time."""

import asyncio
import selectors


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        ready = super().select(0 if timeout == 0 else 0.001)
        if not ready and timeout:
            self.now += min(timeout, 0.5)
        return ready


def _loop():
    selector = _Selector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    return loop


def run_in_virtual_time(coroutine):
    with asyncio.Runner(loop_factory=_loop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()

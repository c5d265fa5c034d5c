"""A workflow, a revision probe, a judge and an alert receiver on loopback, whose behaviour a test sets."""

import asyncio
import inspect
import json
import re
import threading
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from aiohttp import web


@dataclass
class Call:
    path: str
    headers: Any
    body: Any
    request: web.Request
    raw: bytes

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]

    @property
    def number(self):
        return int(re.search(r"item (\d+)", json.dumps(self.body))[1])


def completion(content, finish="stop", tokens=(100, 10)):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return {"choices": [choice], "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}}


def verdict(score):
    return completion(json.dumps({"reasoning": "Looked.", "score": score}))


def error(status, message="No", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def in_turn(*replies):
    """A handler that gives these replies one after another, and then keeps giving the last."""
    left = list(replies)

    def handle(call):
        reply = left.pop(0) if len(left) > 1 else left[0]
        return reply(call) if callable(reply) else reply

    return handle


def streamed(*chunks, content_type="text/event-stream", hold_open=False, cut=False):
    async def handle(call):
        response = web.StreamResponse(headers={"content-type": content_type})
        await response.prepare(call.request)
        for chunk in chunks:
            await response.write(chunk if isinstance(chunk, bytes) else chunk.encode())
            await asyncio.sleep(0.01)
        if hold_open:
            await asyncio.Event().wait()
        if cut:
            call.request.transport.close()
        return response

    return handle


class Services:
    """Item n is answered wrongly when n % 100 is in `wrong`, and the judge gives a wrong answer 0."""

    def __init__(self, url="", app=None):
        self.url, self.app = url, app
        self.wrong = range(10)
        self.deployed = {"revision": "r1", "ready": True, "definition": {"prompt": "v1"}}
        self.handlers = {"app": self.answer, "judge": self.grade, "revision": lambda _: self.deployed}
        self.handlers["hook"], self.hook_status, self.hooked = self.hook, 200, []
        self.calls = defaultdict(list)
        self.busy = Counter()
        self.peak = Counter()

    def answer(self, call):
        right = f"It is {call.number}."
        return {"answer": "It is a mistake." if call.number % 100 in self.wrong else right, "contexts": [right]}

    def grade(self, call):
        return verdict(int("a mistake" not in call.prompt))

    def hook(self, call):
        if self.hook_status == 200:
            self.hooked.append(call.body)
        return web.Response(status=self.hook_status, text="ok")

    def count(self, name):
        return len(self.calls[name])

    def hold_after(self, name, count):
        """Calls past the first `count` hang until the returned event is set."""
        released, handler, first = threading.Event(), self.handlers[name], self.count(name)

        async def handle(call):
            if self.count(name) - first > count:
                while not released.is_set():  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
            reply = handler(call)
            return await reply if inspect.isawaitable(reply) else reply

        self.handlers[name] = handle
        return released

    async def _handle(self, request):
        name = request.path.split("/")[1]
        raw = await request.read()
        call = Call(request.path_qs, request.headers, json.loads(raw) if raw else None, request, raw)
        self.calls[name].append(call)
        self.busy[name] += 1
        self.peak[name] = max(self.peak[name], self.busy[name])
        try:
            reply = self.handlers[name](call)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.busy[name] -= 1
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    @asynccontextmanager
    async def serving(self, tls=None):
        if (app := self.app) is None:
            app = web.Application(client_max_size=2**26)
            app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()


@contextmanager
def serve_in_thread(services, tls=None):
    up, loop, stop = threading.Event(), asyncio.new_event_loop(), asyncio.Event()

    async def serve():
        async with services.serving(tls):
            up.set()
            await stop.wait()

    thread = threading.Thread(target=lambda: loop.run_until_complete(serve()))
    thread.start()
    up.wait(10)
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()

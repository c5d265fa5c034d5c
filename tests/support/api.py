"""The API alone on loopback, around a timeline."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import httpx
from qualgate.models.access import NewToken
from qualgate.services.tokens import create_token
from qualgate.web.app import create_app, serving


class Api:
    def __init__(self, line, url, load):
        self.load = load
        self.line, self.url, self._clients = line, url, []
        self.anonymous = self.client({})
        self.admin = self.token("admin", role="admin")

    def client(self, headers):
        self._clients.append(
            httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=30, verify=False)
        )
        return self._clients[-1]

    def token(self, name, **rights):
        token = create_token(self.line.site, NewToken(name=name, **rights))["token"]
        return self.client({"authorization": f"Bearer {token}"})

    def close(self):
        for client in self._clients:
            client.close()


@contextmanager
def api_around(line):
    listener, stop = socket.create_server(("127.0.0.1", 0)), threading.Event()

    async def serve():
        async with serving(app, listener):
            await asyncio.to_thread(stop.wait)

    line.apply()
    app = create_app(line.site, "http://127.0.0.1:1")
    api, thread = (
        Api(line, f"http://127.0.0.1:{listener.getsockname()[1]}", app.state.load),
        threading.Thread(target=lambda: asyncio.run(serve())),
    )
    thread.start()
    try:
        yield api
    finally:
        api.close()
        stop.set()
        thread.join()

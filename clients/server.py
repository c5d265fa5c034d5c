"""A `qualgate serve` elsewhere, as a CI job sees it."""

import os
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import httpx

from ..models.errors import BadInput, NoBaseline, Paused, QualgateError, Unfinished
from ..models.text import excerpt

PATIENCE_SECONDS = 60
POLL_SECONDS = 1
_ERRORS = {kind.code: kind for kind in (NoBaseline, Paused, Unfinished)}


class Unreachable(OSError):
    """Not the user's mistake, and so not a QualgateError: the job ends as invalid."""


class Server:
    def __init__(self, url: str) -> None:
        try:
            base = httpx.URL(url.rstrip("/") + "/api/")
        except httpx.InvalidURL:
            base = None
        if not base or base.scheme not in ("http", "https") or not base.host or base.userinfo:
            raise BadInput("--server must look like https://qualgate.example.com")
        if not (token := os.environ.get("QUALGATE_TOKEN", "").strip()) or not (token.isascii() and token.isprintable()):
            raise BadInput(
                "--server needs a token in QUALGATE_TOKEN. `qualgate token create NAME --role read` makes one."
            )
        self.url = url.rstrip("/")
        self._client = httpx.Client(
            base_url=base, headers={"authorization": f"Bearer {token}"}, timeout=httpx.Timeout(300, connect=10)
        )

    def close(self) -> None:
        self._client.close()

    def _call(self, method: str, path: str, **given: Any) -> httpx.Response:
        """A server that is being restarted costs the job nothing."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                reply = self._client.request(method, path, **given)
                if reply.status_code < 500 and reply.status_code != 429:
                    return reply if reply.is_success else self._refuse(reply)
                cause = f"HTTP {reply.status_code}"
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
            if time.monotonic() > deadline or "CERTIFICATE_VERIFY_FAILED" in cause:
                raise Unreachable(f"{self.url} does not answer: {cause}")
            time.sleep(POLL_SECONDS)

    def _refuse(self, reply: httpx.Response) -> httpx.Response:
        try:
            code, message = reply.json()["code"], reply.json()["message"]
        except (ValueError, LookupError, TypeError):
            raise self._not_ours(reply) from None
        raise _ERRORS.get(code, QualgateError)(message)

    def _not_ours(self, reply: httpx.Response) -> BadInput:
        return BadInput(
            f"{self.url} does not answer as Qualgate does: HTTP {reply.status_code} {excerpt(reply.text, 100)}"
        )

    def _run(self, method: str, path: str, **given: Any) -> dict[str, Any]:
        reply = self._call(method, path, **given)
        try:
            if {"id", "verdict", "checks"} <= (run := reply.json()).keys():
                return run
        except (ValueError, AttributeError):
            pass
        raise self._not_ours(reply)

    def start_run(self, policy: str, options: dict[str, Any], on_wait: Callable[[str], None]) -> dict[str, Any]:
        """For a revision, it waits until the policy's run for another one has ended."""
        while True:
            try:
                return self._run("POST", f"policies/{quote(policy, safe='')}/runs", json=options)
            except Unfinished as refusal:
                if not options["revision"]:
                    raise
                on_wait(str(refusal))
            time.sleep(POLL_SECONDS)

    def wait_for(self, run: dict[str, Any], on_progress: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
        while run["verdict"] == "pending":
            on_progress(run)
            time.sleep(POLL_SECONDS / 4)
            run = self._run("GET", f"runs/{run['id']}")
            if run["state"] == "Queued" and self._call("GET", "pause").json()["paused"]:
                raise Paused(f"The site is paused. Run {run['id']} goes on when the pause ends.")
        return run

    def dossier(self, run_id: int, items: int, by: list[str] | None) -> dict[str, Any]:
        return self._run("GET", f"runs/{run_id}/details", params={"items": items, "by": by or []})

    def exported_baseline(self, policy: str) -> bytes | None:
        try:
            run = self._run("GET", f"policies/{quote(policy, safe='')}/baseline")
        except NoBaseline:
            return None
        return self._call("GET", f"runs/{run['id']}/export").content

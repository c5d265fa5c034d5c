"""One HTTP exchange, bounded in time and size."""

import asyncio
import json
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from ..models.errors import BadInput, CallFailed, Fault
from ..models.text import to_json
from .files import MEGABYTE

MOST_REPLY_BYTES = 16 * MEGABYTE
CONNECT_TIMEOUT = 10
_DEFAULT_HEADERS = {"user-agent": "qualgate", "accept": "*/*", "accept-encoding": "gzip"}
_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))

Listener = Callable[[httpx.Headers, bytes], bool]
"""Gets each chunk of a successful reply, and says whether that was the last one it needs."""


@dataclass(slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    charset: str
    seconds: float

    def text(self, errors: str = "strict") -> str:
        return self.body.decode(self.charset, errors).removeprefix("\ufeff")

    def json(self) -> Any:
        try:
            return json.loads(self.text(), strict=False)
        except (ValueError, RecursionError):
            raise CallFailed(f"the reply is not JSON: {self.text('replace')[:1000] or 'it is empty'}") from None


def header_value(text: str) -> str:
    return quote(text, safe=_PRINTABLE).strip()


@lru_cache(maxsize=64)
def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = None
    if not url or url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise BadInput("its URL is not of the form http://host/path or https://host/path")
    return url


@cache
def _trust(needed: bool) -> ssl.SSLContext:
    """Loading the certificates takes as long as fifty calls, so plain HTTP gets a context that trusts nothing."""
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Http:
    """Connections to one origin.

    It uses the transport without an httpx client, whose cookie jar would carry one item's session into the next.
    """

    def __init__(self, origin: httpx.URL, timeout: float) -> None:
        proxies = {} if proxy_bypass(origin.netloc.decode()) else getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        self._timeout = timeout
        self._transport = AiohttpTransport(
            verify=_trust(origin.scheme == "https" or (proxy or "").startswith("https")),
            proxy=httpx.Proxy(proxy) if proxy else None,
            # Below the 5 s after which uvicorn and Node close an idle connection.
            limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
        )

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: Any, listener: Listener | None = None
    ) -> Reply:
        """`headers` has lower-case names."""
        kind = {} if body is None else {"content-type": "application/json"}
        request = httpx.Request(
            method,
            url,
            headers={**_DEFAULT_HEADERS, **kind, **headers},
            content=None if body is None else to_json(body).encode(errors="replace"),
            extensions={"timeout": {"connect": CONNECT_TIMEOUT}},
        )
        clock = asyncio.get_running_loop().time
        began = clock()
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._transport.handle_async_request(request)
                try:
                    content = await _read(response, listener if response.is_success else None)
                finally:
                    await response.aclose()
        except TimeoutError:
            raise CallFailed(f"no complete reply within {self._timeout:g} s", Fault.TIMEOUT) from None
        except httpx.ReadError:
            raise CallFailed("the connection was cut during the reply", Fault.TRANSIENT) from None
        except (httpx.RequestError, aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            if isinstance(cause := error.__cause__, aiohttp.ClientConnectorCertificateError):
                raise BadInput(
                    f"its certificate is not trusted ({cause.certificate_error}). Set SSL_CERT_FILE"
                ) from None
            raise CallFailed(_connection_failure(cause or error), Fault.TRANSIENT) from None
        seconds = clock() - began
        charset = _charset(response.headers.get("content-type", ""))
        return Reply(response.status_code, response.headers, content, charset, seconds)


@lru_cache(maxsize=64)
def _charset(content_type: str) -> str:
    """Cached, because httpx parses the header with the slow `email` package."""
    return httpx.Response(200, headers={b"content-type": content_type.encode()}).encoding or "utf-8"


def _connection_failure(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = "connection refused" if isinstance(error.os_error, ConnectionRefusedError) else error.strerror
        return f"cannot connect to {error.host}:{error.port}: {cause}"
    # Of the rest, only the message: the whole error also gives the URL, which can hold a key.
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the exchange failed with {error.status}: {error.message}"
    return (
        f"no connection within {CONNECT_TIMEOUT} s"
        if isinstance(error, TimeoutError)
        else f"the connection failed: {type(error).__name__}"
    )


async def _read(response: httpx.Response, listener: Listener | None) -> bytes:
    chunks, size = [], 0
    async for chunk in response.aiter_bytes():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MOST_REPLY_BYTES:
            raise CallFailed(f"the reply is larger than the limit of {MOST_REPLY_BYTES // MEGABYTE} MB")
        if listener and listener(response.headers, chunk):
            break
    return b"".join(chunks)

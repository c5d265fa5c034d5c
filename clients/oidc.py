"""Signing in through an OpenID Connect provider: the code flow, with PKCE and a nonce."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from ..models.access import Provider
from ..models.errors import Forbidden, Refused
from ..models.text import excerpt
from .references import resolve


class Attempt(NamedTuple):
    """What the browser keeps until the provider sends it back."""

    state: str
    nonce: str
    code_verifier: str


def _client(provider: Provider) -> Any:
    return OAuth().register(
        "provider",
        client_id=resolve(provider.client_id),
        client_secret=provider.client_secret and resolve(provider.client_secret),
        server_metadata_url=f"{resolve(provider.issuer).rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 15},
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, httpx2.HTTPError, ValueError, RuntimeError) as error:
        raise Refused(f"Signing in through the provider failed: {excerpt(str(error) or repr(error))}") from None


async def begin(provider: Provider, callback: str) -> tuple[str, Attempt]:
    """Where to send the browser."""
    with _explained():
        made = await _client(provider).create_authorization_url(callback)
    return made["url"], Attempt(*(made[name] for name in Attempt._fields))


async def finish(provider: Provider, callback: str, attempt: Attempt, code: str) -> str:
    """Whom the provider vouches for."""
    client = _client(provider)
    with _explained():
        token = await client.fetch_access_token(callback, code=code, code_verifier=attempt.code_verifier)
        claims = await client.parse_id_token(token, attempt.nonce) or {}
        if claims and provider.claim not in claims and "userinfo_endpoint" in client.server_metadata:
            claims = await client.userinfo(token=token | {"userinfo": claims})
    if not isinstance(identity := claims.get(provider.claim), str):
        raise Forbidden(f"The provider did not give the claim '{provider.claim}'.")
    if provider.claim == "email" and claims.get("email_verified") not in (True, "true"):
        raise Forbidden(f"The provider has not verified the address {identity}.")
    return identity

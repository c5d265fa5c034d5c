"""Coming in: by password, by a one-time link, or through a provider."""

import re
from hmac import compare_digest
from urllib.parse import parse_qsl, urlencode

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import Field

from ...models.access import Provider
from ...models.errors import Forbidden, NotFound, Refused
from ...models.fields import Name, Settings
from ...models.text import excerpt
from ...services import passwords, sessions
from ...services.passwords import Password
from ...services.settings import stored_config
from ...services.site import Site
from ...services.site_values import public_url
from ..routing import CSRF, SESSION, Acting, MemberRoute, OpenRoute
from .formats import url
from .pages import MemberPage, OpenPage, Shown, page_router

_ATTEMPT = "qualgate_attempt"


class OwnPagesOnly(OpenRoute):
    """Another site's page cannot send a header of our own, and so cannot sign anybody in."""

    async def identify(self, request: Request) -> None:
        if CSRF not in request.headers:
            raise Forbidden("Sign in on the console's own page.")


open_pages, entering, pages, members = map(page_router, (OpenPage, OwnPagesOnly, MemberPage, MemberRoute))


class SigningIn(Settings):
    name: Name
    password: str = Field(max_length=200)


class Welcome(Settings):
    key: str
    name: Name | None = None
    password: Password | None = None


class NewPassword(Settings):
    old: str = Field(max_length=200)
    new: Password


def _own_address(target: str) -> str:
    """So that a link to the sign-in page cannot lead on to another site."""
    return target if re.fullmatch(r"/(?![/\\])[!-~]*", target) else "/"


def _with_cookie(request: Request, response: Response, name: str, value: str, seconds: float) -> Response:
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(name, value, int(seconds), httponly=True, samesite="lax", secure=secure)
    return response


def _signed_in(request: Request, key: str, response: Response | None = None) -> Response:
    return _with_cookie(request, response or JSONResponse({}), SESSION, key, sessions.LIFE.total_seconds())


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


@open_pages.get("/sign-in")
def sign_in_page(screen: Shown, next: str = "/") -> Response:
    return screen.part("sign_in", next=_own_address(next), providers=list(stored_config(screen.site).providers))


@entering.post("/sign-in")
def sign_in(site: Acting, request: Request, given: SigningIn) -> Response:
    return _signed_in(request, passwords.sign_in(site, given.name, given.password, _address(request)))


@members.post("/sign-out")
def sign_out(site: Acting, request: Request) -> Response:
    sessions.end_session(site, request.cookies.get(SESSION, ""))
    return _with_cookie(request, JSONResponse({}), SESSION, "", 0)


@open_pages.get("/welcome")
def welcome_page(screen: Shown, key: str) -> Response:
    """Looking does not use the link up, since mail and chat programs look too."""
    return screen.part("welcome", key=key, link=passwords.read_link(screen.site, key))


@entering.post("/welcome")
def welcome(site: Acting, request: Request, given: Welcome) -> Response:
    return _signed_in(request, passwords.redeem_link(site, given.key, given.name, given.password))


@pages.get("/account")
def account_page(screen: Shown) -> Response:
    return screen.page("account")


@members.post("/account/password")
def change_password(site: Acting, request: Request, given: NewPassword) -> Response:
    return _signed_in(request, passwords.change_password(site, given.old, given.new, _address(request)))


def _provider(site: Site, name: str) -> tuple[Provider, str]:
    """With the address that it sends the browser back to."""
    if (provider := stored_config(site).providers.get(name)) is None:
        raise NotFound(f"There is no provider '{name}'.")
    with site.reading() as connection:
        return provider, f"{public_url(connection)}{url('sign-in', name, 'callback')}"


@open_pages.get("/sign-in/{name}")
async def go_to_provider(site: Acting, request: Request, name: str, next: str = "/") -> Response:
    from ...clients import oidc

    address, attempt = await oidc.begin(*await run_in_threadpool(_provider, site, name))
    kept = urlencode(attempt._asdict() | {"provider": name, "next": next})
    return _with_cookie(request, RedirectResponse(address, 303), _ATTEMPT, kept, 600)


@open_pages.get("/sign-in/{name}/callback")
async def return_from_provider(
    site: Acting, request: Request, name: str, state: str = "", code: str = "", error: str = ""
) -> Response:
    from ...clients import oidc

    kept = dict(parse_qsl(request.cookies.get(_ATTEMPT, "")))
    attempt = oidc.Attempt(*(kept.get(field, "") for field in oidc.Attempt._fields))
    if not all(attempt) or kept.get("provider") != name or not compare_digest(attempt.state.encode(), state.encode()):
        raise Refused("This sign-in did not start in this browser, or took too long. Start again.")
    if error:
        raise Refused(f"Signing in through the provider failed: {excerpt(error)}")
    identity = await oidc.finish(*await run_in_threadpool(_provider, site, name), attempt, code)
    key = await run_in_threadpool(sessions.sign_in_as, site, identity, name)
    onward = RedirectResponse(_own_address(kept.get("next", "/")), 303)
    return _signed_in(request, key, _with_cookie(request, onward, _ATTEMPT, "", 0))

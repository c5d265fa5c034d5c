"""Routes that know who is asking before they read anything that was sent."""

import traceback
from base64 import b64decode
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cached_property
from hmac import compare_digest
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from ..models.access import Actor
from ..models.errors import BadInput, Forbidden, Unauthenticated
from ..models.text import excerpt, suggestion
from ..services.listing import Paging
from ..services.sessions import actor_in, csrf_token
from ..services.site import Site
from ..services.tokens import authenticate
from .bodies import parse_json, read_body
from .replies import Error

SESSION = "qualgate_session"
CSRF = "x-csrf-token"
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "A refusal, with its cause."},
    503: {"model": Error, "description": "The database does not answer."},
}


class _WithJson(Request):
    """The body as JSON whatever its declared type, since `curl -d` declares a form."""

    def __init__(self, request: Request, body: bytes) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]})
        self._given = body, parse_json(body) if body else None

    async def body(self) -> bytes:
        return self._given[0]

    async def json(self) -> Any:
        return self._given[1]


class OpenRoute(APIRoute):
    async def identify(self, request: Request) -> None:
        """The site stays as the app holds it, with an actor who may do nothing."""

    def check_query(self, request: Request) -> None:
        pass

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.state.site, request.state.held = request.app.state.site, 0
            await self.identify(request)
            if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise BadInput("The URL holds a NUL character.")
            self.check_query(request)
            try:
                return await handle(_WithJson(request, await read_body(request)) if self.body_field else request)
            except BadInput as error:
                traceback.clear_frames(error.__traceback__)  # They hold the decoded body, and are part of a cycle.
                raise
            finally:
                request.app.state.load.room.held -= request.state.held

        return guarded


class TokenRoute(OpenRoute):
    """For any token, an ingest token too; or a session of the console."""

    def admit(self, actor: Actor) -> None:
        pass

    async def identify(self, request: Request) -> None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic" and isinstance(self, IntakeRoute):  # Langfuse's secret key is the token.
            with suppress(ValueError):
                scheme, token = "bearer", b64decode(token).decode().rpartition(":")[2]
        site: Site = request.state.site
        if not scheme and (session := request.cookies.get(SESSION)):
            actor = await run_in_threadpool(actor_in, site, session)
            sent = request.headers.get(CSRF, "").encode()
            if request.method not in ("GET", "HEAD") and not compare_digest(sent, csrf_token(session).encode()):
                raise Forbidden("The page is from an earlier session. Load it again.")
        elif scheme.lower() == "bearer" and token.strip():
            actor = await run_in_threadpool(authenticate, site, token.strip())
        else:
            raise Unauthenticated("Send the header `Authorization: Bearer TOKEN`. `qualgate token create` makes one.")
        request.state.site = site = site.acting_as(actor)
        if not isinstance(self, IntakeRoute):
            request.app.state.load.rates.take(actor.name)
        self.admit(site.actor)


class IntakeRoute(TokenRoute):
    """Also with Basic authentication, and bounded by a queue instead of a rate."""


class StrictRoute(TokenRoute):
    """A mistyped `dry_run` or filter must not be taken as left out."""

    @cached_property
    def _known(self) -> set[str]:
        return {
            each.alias for each in get_flat_params(self.dependant) if not isinstance(each.field_info, Path | Header)
        }

    def check_query(self, request: Request) -> None:
        for name in request.query_params if self.include_in_schema else ():
            if name not in self._known:
                raise BadInput(f"There is no query parameter '{excerpt(name, 60)}'. {suggestion(name, self._known)}")


class MemberRoute(StrictRoute):
    def admit(self, actor: Actor) -> None:
        if actor.ingest:
            raise Forbidden("An ingest token only sends events. Use one with the role read, write or admin.")


class AdminRoute(StrictRoute):
    def admit(self, actor: Actor) -> None:
        if not actor.admin:
            raise Forbidden("Only an administrator may do this.")


def router(route: type[OpenRoute], tag: str, prefix: str = "/api") -> APIRouter:
    documented = [Depends(HTTPBearer(auto_error=False))] if issubclass(route, TokenRoute) else []
    return APIRouter(prefix=prefix, tags=[tag], route_class=route, dependencies=documented, responses=_ERRORS)


async def _site(request: Request) -> Site:
    return request.state.site


Search = Annotated[str, Query(max_length=200)]


async def _paging(
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
    page_size: Annotated[int, Query(ge=1, le=1000)] = 50,
    search: Search = "",
    sort: Annotated[str, Query(max_length=64, description="A field, with a minus before it for descending.")] = "",
) -> Paging:
    return Paging(page, page_size, search, sort)


Acting = Annotated[Site, Depends(_site)]
Paged = Annotated[Paging, Depends(_paging)]

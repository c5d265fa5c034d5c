"""Rendering a page, and the routes that answer with one."""

import logging
from collections.abc import Callable, Coroutine
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from ...decisions import agreement_wording, wording
from ...decisions.access import may
from ...decisions.suspects import suspect_lines
from ...models.errors import Forbidden, Unauthenticated
from ...services.listing import Paging
from ...services.sessions import csrf_token
from ...services.site import Site
from ...services.surroundings import surroundings
from ..errors import Failure, failure_of
from ..routing import SESSION, MemberRoute, OpenRoute, Search
from .assets import asset, map_style_id
from .formats import FILTERS, url
from .forms import Form
from .viewer import Viewer

PAGE_SIZE = 25
# The hash is of nothing: Plotly makes an empty style element, and adds its rules by script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {"content-security-policy": _POLICY, "referrer-policy": "same-origin"}

log = logging.getLogger(__name__)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(FILTERS)
    shared: dict[str, Any] = {
        "url": url,
        "asset": asset,
        "map_style_id": map_style_id,
        "Form": Form,
        "blank": Form(),
        "wording": wording,
    }
    templates.globals.update(shared, agreement_wording=agreement_wording, suspect_lines=suspect_lines)
    return templates


class Screen:
    """What a view needs of the request."""

    def __init__(self, request: Request) -> None:
        self.request, self.viewer = request, Viewer.of(request)
        self.site: Site = getattr(request.state, "site", request.app.state.site)

    @property
    def writes(self) -> bool:
        """In any group."""
        return self.site.actor.admin or "write" in self.site.actor.roles.values()

    def may_write(self, *groups: str | None) -> bool:
        return all(may(self.site.actor, "write", group) for group in groups)

    def require_write(self, group: str | None = None) -> None:
        """For a page that is nothing but a form: in this group, or in any."""
        if not (self.may_write(group) if group else self.writes):
            raise Forbidden("You may look, but not make changes here.")

    def here(self, **changes: Any) -> str:
        """This address with other filters, from its first page."""
        asked = self.request.query_params
        return url(
            *self.request.scope["path"].split("/")[1:],
            **{name: asked.getlist(name) for name in asked if name != "page" and name.isidentifier()} | changes,
        )

    def page(self, template: str, **values: Any) -> HTMLResponse:
        """With the navigation around it."""
        return self.part(template, around=surroundings(self.site), **values)

    def part(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        viewer, actor = self.viewer, self.site.actor
        words = {"_": viewer.say, "_n": viewer.count, "word": viewer.word, "message": viewer.message}
        shared = {
            "viewer": viewer,
            "actor": actor,
            "may_write": partial(may, actor, "write"),
            "writes": self.writes,
            "csrf": csrf_token(self.request.cookies.get(SESSION, "")),
            "path": self.request.scope["path"],
            "asked": self.request.query_params,
            "here": self.here,
            "page_size": PAGE_SIZE,
            "prefect_url": self.request.app.state.prefect_url,
        }
        return HTMLResponse(
            _templates().get_template(f"{template}.html").render(words | shared | values), status, _HEADERS
        )


def error_page(request: Request, failure: Failure) -> Response:
    """It reads nothing, since the database may be what failed."""
    return Screen(request).part("error", failure.status, failure=failure)


class OpenPage(OpenRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def shown(request: Request) -> Response:
            # A filter that is left empty is no filter.
            asked = urlencode(parse_qsl(request.scope["query_string"].decode(errors="replace")))
            request.scope["query_string"] = asked.encode()
            try:
                return await handle(request)
            except Unauthenticated:
                back = url(*request.scope["path"].split("/")[1:]) + (asked and f"?{asked}")
                return RedirectResponse(url("sign-in", next=None if back == "/" else back), 303)
            except Exception as error:
                if (failure := failure_of(error)).status == 500:
                    log.exception("The page %s failed", self.path)
                return error_page(request, failure)

        return shown


class MemberPage(OpenPage, MemberRoute):
    pass


def page_router(route: type[OpenRoute] = MemberPage) -> APIRouter:
    return APIRouter(route_class=route, include_in_schema=False)


async def _screen(request: Request) -> Screen:
    return Screen(request)


async def _paging(
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
    search: Search = "",
    sort: Annotated[str, Query(max_length=64)] = "",
) -> Paging:
    return Paging(page, PAGE_SIZE, search, sort)


Shown = Annotated[Screen, Depends(_screen)]
Paged = Annotated[Paging, Depends(_paging)]

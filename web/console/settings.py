"""Settings of the whole site."""

from typing import Literal

from fastapi import Response

from ...models.access import Group, Provider, User
from ...models.channels import Channel
from ...models.connections import Judge, Workflow
from ...services.access import require_admin
from ...services.audit import list_audit
from ...services.editing import list_entries, read_entry
from ...services.request_log import unknown_workflows
from ...services.site_values import public_url
from ...services.tokens import list_tokens
from ...services.users import list_users, read_user
from .forms import Form, entry_form
from .pages import Paged, Shown, page_router

pages = page_router()

Kind = Literal["judges", "channels", "groups", "providers"]
_MODELS = {"judges": Judge, "channels": Channel, "groups": Group, "providers": Provider}


@pages.get("/settings/people")
def people_page(screen: Shown, paging: Paged) -> Response:
    return screen.page("settings/people", found=list_users(screen.site, paging))


@pages.get("/settings/people/edit")
def person_page(screen: Shown, name: str | None = None) -> Response:
    require_admin(screen.site)
    user = read_user(screen.site, name) if name else None
    form = Form(User, {key: user[key] for key in User.model_fields}, user["version"]) if user else Form(User)
    return screen.page("settings/person", name=name, form=form)


@pages.get("/settings/tokens")
def tokens_page(screen: Shown, paging: Paged) -> Response:
    return screen.page("settings/tokens", found=list_tokens(screen.site, paging))


@pages.get("/settings/audit")
def audit_page(screen: Shown, paging: Paged) -> Response:
    return screen.page("settings/audit", found=list_audit(screen.site, paging))


@pages.get("/settings/pause")
def pause_page(screen: Shown) -> Response:
    require_admin(screen.site)
    return screen.page("settings/pause")


@pages.get("/settings/workflows")
def workflows_page(screen: Shown, paging: Paged) -> Response:
    site = screen.site
    unknown = unknown_workflows(site)[:20] if site.actor.admin else []
    return screen.page("settings/workflows", found=list_entries(site, "workflows", paging), unknown=unknown)


@pages.get("/new/workflow")
def new_workflow_page(screen: Shown, name: str | None = None) -> Response:
    require_admin(screen.site)
    return screen.page("workflow/settings", workflow=None, form=Form(Workflow), suggested=name)


@pages.get("/settings/{kind}")
def entries_page(screen: Shown, kind: Kind, paging: Paged) -> Response:
    return screen.page("settings/entries", kind=kind, found=list_entries(screen.site, kind, paging))


@pages.get("/settings/{kind}/edit")
def entry_page(screen: Shown, kind: Kind, name: str | None = None) -> Response:
    site = screen.site
    if name is None or kind == "channels":
        require_admin(site)
    form = entry_form(_MODELS[kind], read_entry(site, kind, name), site.actor.admin) if name else Form(_MODELS[kind])
    with site.reading() as connection:
        address = public_url(connection)
    return screen.page("settings/entry", kind=kind, name=name, form=form, address=address)

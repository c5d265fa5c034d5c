"""Users, tokens and the audit log."""

from typing import Any

from ...models.access import NewToken, User
from ...models.fields import Name
from ...services import tokens, users
from ...services.audit import list_audit
from ...services.passwords import make_link
from .. import replies
from ..routing import Acting, AdminRoute, MemberRoute, Paged, router
from .settings import Expected

routes, admin = router(MemberRoute, "access"), router(AdminRoute, "access")


@routes.get("/me")
def who_am_i(site: Acting) -> dict[str, Any]:
    return {"name": site.actor.name, "admin": site.actor.admin, "groups": site.actor.roles}


@admin.get("/users", response_model=replies.Page[replies.User])
def list_users(site: Acting, paging: Paged) -> Any:
    return users.list_users(site, paging)


@admin.put("/users/{name}", response_model=replies.User)
def save_user(site: Acting, name: Name, user: User, version: Expected) -> Any:
    return users.save_user(site, name, user, version)


@admin.delete("/users/{name}", status_code=204)
def remove_user(site: Acting, name: str) -> None:
    """Also revokes the user's tokens."""
    users.remove_user(site, name)


@admin.post("/users/{name}/link", status_code=201)
def make_sign_in_link(site: Acting, name: str) -> dict[str, Any]:
    """A one-time link with which the user sets a password."""
    return make_link(site, name)


@admin.get("/tokens", response_model=replies.Page[replies.Token])
def list_tokens(site: Acting, paging: Paged) -> Any:
    return tokens.list_tokens(site, paging)


@admin.post("/tokens", status_code=201, response_model=replies.IssuedToken)
def create_token(site: Acting, token: NewToken) -> Any:
    return tokens.create_token(site, token)


@admin.delete("/tokens/{name}", status_code=204)
def revoke_token(site: Acting, name: str) -> None:
    tokens.revoke_token(site, name)


@admin.get("/audit", response_model=replies.Page[replies.AuditRecord])
def read_audit_log(site: Acting, paging: Paged) -> Any:
    return list_audit(site, paging)

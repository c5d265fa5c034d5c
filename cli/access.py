"""`qualgate token`, `qualgate user` and `qualgate audit`."""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any

import typer

from ..models.text import as_text, excerpt
from .options import AsJson, Config, PageNumber, PageSize, Search, checked, site_at
from .terminal import local_time, say, say_page

token_app = typer.Typer(help="Create, list and revoke API tokens.", no_args_is_help=True)
user_app = typer.Typer(help="Set, list and remove users.", no_args_is_help=True)


class Role(StrEnum):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"
    INGEST = "ingest"


@token_app.command()
def create(
    name: str,
    config: Config = None,
    role: Role | None = None,
    group: Annotated[list[str] | None, typer.Option(help="Where read or write holds.  [default: default]")] = None,
    workflow: Annotated[str | None, typer.Option(help="Limits an ingest token to one workflow.")] = None,
    user: Annotated[str | None, typer.Option(help="Instead of a role: act as this user.")] = None,
    days: Annotated[float | None, typer.Option(min=0, max=36500, help="Let it expire after this many.")] = None,
) -> None:
    """Print a new token, and nothing else. It cannot be shown again."""
    from ..models.access import NewToken
    from ..services.tokens import create_token

    site = site_at(config)
    given = {"name": name, "role": role and role.value, "groups": group or [], "workflow": workflow, "user": user}
    given["expires_at"] = None if days is None else site.now() + timedelta(days=days)
    print(create_token(site, checked(NewToken, given))["token"])


@token_app.command("list")
def list_tokens(config: Config = None, as_json: AsJson = False, page: PageNumber = 1, page_size: PageSize = 50) -> None:
    """Show tokens, newest first."""
    from ..services import tokens
    from ..services.listing import Paging

    def row(token: Any) -> tuple[str, ...]:
        scope = ", ".join(token["groups"]) or token["workflow"]
        rights = f"as {token['user']}" if token["user"] else token["role"] + (f" in {scope}" if scope else "")
        return token["name"], rights, *(local_time(token[key]) for key in ("used_at", "expires_at", "revoked_at"))

    found = tokens.list_tokens(site_at(config), Paging(page, page_size))
    say_page(found, as_json, ("Token", "May", "Used", "Expires", "Revoked"), row, "No tokens.")


@token_app.command()
def revoke(name: str, config: Config = None) -> None:
    """End a token at once."""
    from ..services.tokens import revoke_token

    revoke_token(site_at(config), name)
    say(f"The token {name} is revoked.")


def _rights(user: Any) -> str:
    return (
        "admin"
        if user["admin"]
        else ", ".join(f"{role} in {name}" for name, role in user["groups"].items()) or "nothing"
    )


@user_app.command("set")
def set_user(
    name: str,
    config: Config = None,
    admin: Annotated[bool, typer.Option("--admin", help="May do anything.")] = False,
    read: Annotated[list[str] | None, typer.Option(metavar="GROUP")] = None,
    write: Annotated[list[str] | None, typer.Option(metavar="GROUP")] = None,
) -> None:
    """Create a user, or replace all of a user's roles."""
    from ..models.access import User
    from ..models.fields import Name
    from ..services.users import save_user

    groups = dict.fromkeys(read or (), "read") | dict.fromkeys(write or (), "write")
    user = save_user(site_at(config), checked(Name, name), checked(User, {"admin": admin, "groups": groups}))
    say(f"{name}: {_rights(user)}.")


@user_app.command()
def link(name: str, config: Config = None) -> None:
    """Print a one-time link with which a user sets a password for the console."""
    from ..services.passwords import make_link

    print(make_link(site_at(config), name)["link"])


@user_app.command("list")
def list_users(config: Config = None, as_json: AsJson = False, page: PageNumber = 1, page_size: PageSize = 50) -> None:
    """Show users, newest first."""
    from ..services import users
    from ..services.listing import Paging

    found = users.list_users(site_at(config), Paging(page, page_size))
    say_page(found, as_json, ("User", "May"), lambda user: (user["name"], _rights(user)), "No users.")


@user_app.command()
def remove(name: str, config: Config = None) -> None:
    """Remove a user, and revoke that user's tokens."""
    from ..services.users import remove_user

    remove_user(site_at(config), name)
    say(f"The user {name} is removed.")


def audit(
    config: Config = None, as_json: AsJson = False, search: Search = "", page: PageNumber = 1, page_size: PageSize = 20
) -> None:
    """Show who changed what, newest first. --json has each entry whole, before and after."""
    from ..services.audit import list_audit
    from ..services.listing import Paging

    def row(record: Any) -> tuple[str, ...]:
        before, after = record["before"], record["after"]
        changed = [key for key in before | after if before.get(key) != after.get(key)] if before and after else ()
        summary = excerpt("; ".join(f"{key}: {as_text(after.get(key))}" for key in changed), 100)
        return local_time(record["created_at"]), record["actor"], f"{record['action']} {record['subject']}", summary

    found = list_audit(site_at(config), Paging(page, page_size, search))
    say_page(found, as_json, ("When", "Who", "What", "Now"), row, "Nothing is recorded.")

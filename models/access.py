"""Who acts, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from .errors import BadSetting
from .fields import DEFAULT_GROUP, Line, Name, Secret, Settings, Url

GroupRole = Literal["read", "write"]
Role = Literal["read", "write", "admin", "ingest"]


@dataclass(frozen=True)
class Actor:
    name: str
    admin: bool = False
    roles: Mapping[str, GroupRole] = field(default_factory=dict)
    ingest: bool = False
    workflow: str | None = None
    """The one workflow that an ingest token is for, if it has one."""

    @classmethod
    def of_user(cls, name: str, admin: bool, roles: Mapping[str, GroupRole]) -> Self:
        return cls(f"user:{name}", admin, roles)

    @property
    def user(self) -> str | None:
        return self.name.removeprefix("user:") if self.name.startswith("user:") else None


NOBODY = Actor("nobody")


class Group(Settings):
    description: str = Field(default="", max_length=1024)


class Provider(Settings):
    """An OpenID Connect provider that users may sign in with."""

    issuer: Url
    client_id: Line
    client_secret: Secret | None = None
    claim: Line = "email"
    """Of the ID token. It must equal a user's name. An e-mail address counts only when it is verified."""


class User(Settings):
    admin: bool = False
    groups: dict[Name, GroupRole] = Field(default_factory=dict)


class NewToken(Settings):
    name: Name
    role: Role | None = None
    groups: list[Name] = Field(default_factory=list, max_length=1000)
    """Where `read` or `write` holds. By default, the group `default`."""
    workflow: Name | None = None
    """Limits an ingest token to one workflow."""
    user: Name | None = None
    """Instead of a role: the token may do whatever this user may at the time."""
    expires_at: Annotated[datetime, AwareDatetime] | None = None

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if (self.role is None) == (self.user is None):
            raise BadSetting("a token takes either a role or a user")
        if self.groups and self.role not in ("read", "write"):
            raise BadSetting("only the roles read and write are limited to groups", "groups")
        if self.workflow and self.role != "ingest":
            raise BadSetting("only the role ingest is limited to a workflow", "workflow")
        if self.expires_at and not 2000 < self.expires_at.year < 9000:
            raise BadSetting("must be a time in the future, before the year 9000", "expires_at")
        return self

    def group_names(self) -> list[str]:
        return sorted(set(self.groups)) or ([DEFAULT_GROUP] if self.role in ("read", "write") else [])

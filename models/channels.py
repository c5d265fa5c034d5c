"""Settings of the places that alerts are sent to."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .errors import BadSetting
from .fields import Headers, Line, Secret, Settings, Url

Kind = Literal["webhook", "slack", "teams", "email", "pagerduty"]
_KINDS: tuple[Kind, ...] = ("webhook", "slack", "teams", "email", "pagerduty")
_ONLY_FOR = {"secret": "webhook", "headers": "webhook", "pagerduty_url": "pagerduty"}

Address = Annotated[str, Field(pattern=r"^[!-?A-~]+@[!-?A-~]+$", max_length=254)]
Addresses = Annotated[
    list[Address],
    Field(min_length=1),
    BeforeValidator(lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=str | list[str]),
]


class Email(Settings):
    host: Line
    port: int = Field(default=587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] | None = None
    """By default tls on port 465, and starttls on any other."""
    username: str | None = None
    password: Secret | None = None
    sender: Address = Field(alias="from")
    to: Addresses

    @model_validator(mode="after")
    def _keeps_its_password(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise BadSetting("give username and password together")
        if self.password and self.security == "none":
            raise BadSetting("would send the password unencrypted", "security")
        return self


class Channel(Settings):
    webhook: Url | None = None
    secret: Secret | None = None
    """Signs the webhook, as Standard Webhooks does."""
    headers: Headers = Field(default_factory=dict)
    slack: Secret | None = None
    """A reference to an incoming webhook's URL."""
    teams: Secret | None = None
    """A reference to a Workflows webhook's URL."""
    email: Email | None = None
    pagerduty: Secret | None = None
    """A reference to an Events API v2 routing key."""
    pagerduty_url: Url = "https://events.pagerduty.com/v2/enqueue"
    language: Literal["en", "ko"] = "en"

    @property
    def kind(self) -> Kind:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise BadSetting("needs exactly one of webhook, slack, teams, email and pagerduty")
        for key, kind in _ONLY_FOR.items():
            if key in self.model_fields_set and kind != self.kind:
                raise BadSetting(f"goes only with {kind}", key)
        return self

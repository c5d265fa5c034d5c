"""What starts a run, and why it sometimes does not."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from .fields import Label, Settings

DEPLOYED_EVENT = "qualgate.workflow.deployed"

Source = Literal["api", "cli", "github", "cloudevents", "prefect"]


class Trigger(StrEnum):
    MANUAL = "manual"
    DEPLOY = "deploy"
    SCHEDULE = "schedule"
    CHANGE = "change"
    RESCORE = "rescore"
    CANDIDATE = "candidate"
    IMPORTED = "imported"


AUTOMATIC = (Trigger.DEPLOY, Trigger.SCHEDULE, Trigger.CHANGE)
OF_THE_POLICY = (Trigger.MANUAL, *AUTOMATIC)
"""The runs that ask the live workflow under the stored settings, and so count for baselines, alerts and triggers."""
APART = (Trigger.CANDIDATE, Trigger.IMPORTED)


class SkipCode(StrEnum):
    PAUSED = "paused"
    DISCONNECTED = "disconnected"
    TRIGGER_OFF = "trigger_off"
    SUITE_DISABLED = "suite_disabled"
    UNFINISHED = "unfinished"
    TOO_SOON = "too_soon"
    NO_REVISION = "no_revision"
    NOT_READY = "not_ready"
    CHANGE_LIMIT = "change_limit"
    DUPLICATE = "duplicate"
    NOT_SUCCESS = "not_success"
    OTHER_ENVIRONMENT = "other_environment"
    OTHER_REPOSITORY = "other_repository"
    OUT_OF_ORDER = "out_of_order"
    NO_POLICY = "no_policy"
    BAD_EVENT = "bad_event"


@dataclass(frozen=True)
class Skip:
    code: SkipCode
    message: str


class Deploy(Settings):
    """What a deploy event says."""

    revision: Label
    environment: Label | None = None
    status: Label = "success"
    """Anything else is recorded as a skip."""


@dataclass(frozen=True)
class DeployEvent:
    workflow: str
    deploy: Deploy
    source: Source
    key: str | None = None
    """The sender's own id for the event, which a second delivery repeats."""
    happened_at: datetime | None = None
    repository: str | None = None

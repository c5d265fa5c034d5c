"""Deploy events in the forms that GitHub, CloudEvents and Prefect give them. A bad one raises ValidationError."""

import hashlib
import hmac
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, AwareDatetime, ConfigDict, model_validator

from ..models.errors import BadSetting
from ..models.fields import Label, Line, Settings
from ..models.text import to_json
from ..models.triggers import Deploy, DeployEvent, Source

RESOURCE_PREFIX = "qualgate.workflow."


def _in_range(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("must be a time between the years 1970 and 9000")
    return moment.astimezone(UTC)


Time = Annotated[AwareDatetime, AfterValidator(_in_range)]


class _Foreign(Settings):
    """Its sender adds keys as it likes."""

    model_config = ConfigDict(extra="ignore")


class _Data(Deploy):
    model_config = ConfigDict(extra="ignore")

    workflow: Label | None = None

    def event(self, fallback: str | None, source: Source, key: str, happened_at: datetime | None) -> DeployEvent:
        return DeployEvent(self.workflow or fallback or "", self, source, key, happened_at)


class CloudEvent(_Foreign):
    specversion: Literal["1.0"]
    id: Line
    source: Line
    type: Line
    subject: Label | None = None
    """The workflow, unless the data names it."""
    time: Time | None = None
    data: _Data

    def event(self, workflow: str | None) -> DeployEvent:
        """`workflow` is the one in the request's path, if it has one."""
        named = self.data.workflow
        if workflow and named and named != workflow:
            raise BadSetting(f"data.workflow is '{named}', and the path is for '{workflow}'.")
        if not (workflow or named or self.subject):
            raise BadSetting("The event names no workflow. Give data.workflow, or subject.")
        return self.data.event(workflow or self.subject, "cloudevents", to_json([self.source, self.id]), self.time)


def is_cloud_event(headers: Mapping[str, str]) -> bool:
    return "ce-specversion" in headers or headers.get("content-type", "").lower().startswith("application/cloudevents")


def cloud_events(headers: Mapping[str, str], body: Any) -> list[CloudEvent]:
    """In binary mode, structured mode, or a batch."""
    if "ce-specversion" in headers and not headers.get("content-type", "").lower().startswith(
        "application/cloudevents"
    ):
        body = {name[3:]: unquote(value) for name, value in headers.items() if name.startswith("ce-")} | {"data": body}
    return [CloudEvent.model_validate(each) for each in (body if isinstance(body, list) else [body])]


class PrefectEvent(_Foreign):
    id: Label
    occurred: Time
    resource: dict[str, str]
    payload: _Data

    @model_validator(mode="after")
    def _names_a_workflow(self) -> "PrefectEvent":
        if not (self.payload.workflow or self._resource_id.startswith(RESOURCE_PREFIX)):
            raise BadSetting(f"needs workflow, or the resource id {RESOURCE_PREFIX}NAME", "payload")
        return self

    @property
    def _resource_id(self) -> str:
        return self.resource.get("prefect.resource.id", "")

    def event(self) -> DeployEvent:
        return self.payload.event(self._resource_id.removeprefix(RESOURCE_PREFIX), "prefect", self.id, self.occurred)


class _Status(_Foreign):
    id: Label | None = None
    state: Label
    environment: str | None = None
    created_at: Time | None = None


class _Deployment(_Foreign):
    sha: Label
    environment: str | None = None
    payload: Any = None


class _Repository(_Foreign):
    full_name: Label | None = None


class GitHubEvent(_Foreign):
    deployment_status: _Status
    deployment: _Deployment
    repository: _Repository | None = None

    def event(self, workflow: str, raw_body: bytes) -> DeployEvent:
        """Keyed by the body: the signature covers it, and not the delivery's id, so a replay could change that."""
        status, payload = self.deployment_status, self.deployment.payload
        deploy = Deploy(
            revision=(payload.get("revision") if isinstance(payload, dict) else None) or self.deployment.sha,
            environment=status.environment or self.deployment.environment or None,
            status=status.state,
        )
        key, repository = hashlib.sha256(raw_body).hexdigest(), self.repository and self.repository.full_name
        return DeployEvent(workflow, deploy, "github", key, status.created_at, repository)


def signed_by_github(secret: str, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return hmac.compare_digest(expected.encode(), signature.encode())

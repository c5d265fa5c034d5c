"""Deploy events. A 202 means that the event is stored, with its runs and its skips."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from ...clients.deploy_events import CloudEvent, GitHubEvent, cloud_events, is_cloud_event, signed_by_github
from ...clients.references import resolve, unset_references
from ...models.access import Actor
from ...models.errors import BadInput, Forbidden, NotFound, Unauthenticated
from ...models.fields import Line
from ...models.problems import explain
from ...models.triggers import Deploy, DeployEvent
from ...services.deploying import list_deploys, receive_deploys
from ...services.settings import stored_workflow
from ...services.site import Site
from .. import replies
from ..bodies import parse_json, read_body
from ..routing import Acting, MemberRoute, OpenRoute, Paged, TokenRoute, router

MOST_IN_A_BATCH = 100
_NOTHING_TAKEN = "\nNo event of this request was taken."

intake, signed, routes = (router(route, "deploys") for route in (TokenRoute, OpenRoute, MemberRoute))


class NewDeploy(Deploy):
    id: Line | None = None
    """Your own id for the event. A second one with the same id is skipped."""


def _takes(**media: Any) -> dict[str, Any]:
    """For routes that read their own body, since its form depends on the headers."""
    content = {f"application/{name}": {"schema": model.model_json_schema()} for name, model in media.items()}
    for each in content.values():
        definitions = each["schema"].pop("$defs", {})
        for field, schema in each["schema"]["properties"].items():
            options = schema.get("anyOf", [schema])
            inline = [definitions[o["$ref"].rpartition("/")[2]] if "$ref" in o else o for o in options]
            each["schema"]["properties"][field] = inline[0] if len(inline) == 1 else {"anyOf": inline}
    return {
        "status_code": 202,
        "response_model": replies.Receipt,
        "openapi_extra": {"requestBody": {"content": content, "required": True}},
    }


async def _receive(site: Site, read: Callable[[], list[DeployEvent]]) -> Any:
    try:
        return await run_in_threadpool(receive_deploys, site, read())
    except ValidationError as error:
        raise BadInput(f"{explain(error.errors())}{_NOTHING_TAKEN}") from None
    except (NotFound, Forbidden) as error:
        raise type(error)(f"{error}{_NOTHING_TAKEN}") from None


def _cloud_events(request: Request, body: Any, workflow: str | None) -> list[DeployEvent]:
    if isinstance(body, list) and len(body) > MOST_IN_A_BATCH:
        raise BadInput(f"The batch has more than the limit of {MOST_IN_A_BATCH} events.")
    return [each.event(workflow) for each in cloud_events(request.headers, body)]


@intake.post("/workflows/{name}/deployments", **_takes(json=NewDeploy, **{"cloudevents+json": CloudEvent}))
async def report_deploy(site: Acting, name: str, request: Request) -> Any:
    """Queue a run for each of the workflow's policies."""
    body = parse_json(await read_body(request))

    def read() -> list[DeployEvent]:
        if is_cloud_event(request.headers):
            return _cloud_events(request, body, name)
        deploy = NewDeploy.model_validate(body)
        return [DeployEvent(name, deploy, "api", deploy.id)]

    return await _receive(site, read)


@intake.post("/events", **_takes(**{"cloudevents+json": CloudEvent}))
async def report_cloud_events(site: Acting, request: Request) -> Any:
    """CloudEvents 1.0, structured, binary or batched. `data.workflow` or `subject` names the workflow."""
    body = parse_json(await read_body(request))
    return await _receive(site, lambda: _cloud_events(request, body, None))


@signed.post("/workflows/{name}/github", **_takes(json=GitHubEvent))
async def report_github_event(site: Acting, name: str, request: Request) -> Any:
    """GitHub's webhook, signed with the workflow's `github.secret`. Only `deployment_status` has any effect."""
    if not (signature := request.headers.get("x-hub-signature-256")):
        raise Unauthenticated("The request has no X-Hub-Signature-256. Give the webhook a secret on GitHub.")
    raw, workflow = await read_body(request), await run_in_threadpool(stored_workflow, site, name)
    github = workflow and workflow.github
    if not github or unset_references(github) or not signed_by_github(resolve(github.secret), raw, signature):
        raise Unauthenticated(
            "The signature does not match the workflow's github.secret, or `serve` does not have one."
        )
    if request.headers.get("x-github-event", "deployment_status") != "deployment_status":
        return {"runs": [], "skips": []}
    # A new webhook on GitHub sends a form, unless it is told otherwise.
    body = parse_json(
        parse_qs(raw.decode(errors="replace")).get("payload", [""])[0] if raw.startswith(b"payload=") else raw
    )
    site = request.state.site = site.acting_as(Actor("github", ingest=True, workflow=name))
    return await _receive(site, lambda: [GitHubEvent.model_validate(body).event(name, raw)])


@routes.get("/workflows/{name}/deployments", response_model=replies.Page[replies.Deployment])
def list_deployments(site: Acting, name: str, paging: Paged) -> Any:
    return list_deploys(site, name, paging)

"""The sections of `qualgate.yaml`, an entry at a time."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, Header, Response

from ...models.access import Group, Provider
from ...models.channels import Channel
from ...models.connections import Judge, Workflow
from ...models.fields import Name, Settings
from ...models.monitoring import Rule, ScoreName
from ...models.policies import Policy
from ...models.suites import Evaluator, Suite
from ...services import editing
from ...services.access import NOUNS
from ...services.checking import check_project, estimate_run
from ...services.exporting import export_settings
from ...services.site import Site
from ...services.standing import with_standing
from ...services.stored_projects import project_of
from .. import replies
from ..routing import Acting, AdminRoute, MemberRoute, Paged, router

routes, admin = router(MemberRoute, "settings"), router(AdminRoute, "settings")


async def _expected(
    if_match: Annotated[str | None, Header(description="The version as you read it.")] = None,
    if_none_match: Annotated[str | None, Header(description="With *, only where there is none yet.")] = None,
) -> str | None:
    return editing.ABSENT if if_none_match == "*" else if_match and if_match.strip('"')


Expected = Annotated[str | None, Depends(_expected)]
FileFormat = Literal["csv", "tsv", "json", "jsonl", "xlsx"] | None
FILE_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


def _add_section(kind: str, model: type[Settings]) -> None:
    noun, path = NOUNS[kind], f"/{kind}/{{name}}"
    reply: Any = replies.PolicyEntry if model is Policy else replies.Entry
    key: Any = ScoreName if model is Rule else Name
    writing = routes if kind in editing.FOR_WRITERS else admin

    def shown(site: Site, entries: list[Any]) -> list[Any]:
        return with_standing(site, entries) if model is Policy else entries

    @routes.get(f"/{kind}", name=f"list_{kind}", response_model=replies.Page[reply])
    def list_entries(site: Acting, paging: Paged) -> Any:
        page = editing.list_entries(site, kind, paging)
        return page | {"items": shown(site, page["items"])}

    @routes.get(path, name=f"read_{noun}", response_model=reply)
    def read_entry(site: Acting, name: str) -> Any:
        return shown(site, [editing.read_entry(site, kind, name)])[0]

    @writing.put(path, name=f"save_{noun}", response_model=reply)
    def save_entry(site: Acting, name: key, entry: Annotated[model, Body()], version: Expected) -> Any:  # type: ignore[valid-type]
        """Create it or replace it. The body is the entry as qualgate.yaml would have it."""
        return shown(site, [editing.save_entry(site, kind, name, entry, version)])[0]

    @writing.delete(path, name=f"remove_{noun}", status_code=204)
    def remove_entry(site: Acting, name: str, version: Expected) -> None:
        """Its history stays."""
        editing.remove_entry(site, kind, name, version)


for _kind, _model in {
    "workflows": Workflow,
    "judges": Judge,
    "evaluators": Evaluator,
    "suites": Suite,
    "policies": Policy,
    "rules": Rule,
    "channels": Channel,
    "groups": Group,
    "providers": Provider,
}.items():
    _add_section(_kind, _model)


@routes.post("/policies/{name}/disconnect", response_model=replies.Entry)
def disconnect(site: Acting, name: str) -> Any:
    """It starts no more runs, and keeps its settings and history."""
    return editing.set_connected(site, name, False)


@routes.post("/policies/{name}/connect", response_model=replies.Entry)
def connect(site: Acting, name: str) -> Any:
    return editing.set_connected(site, name, True)


@routes.post("/policies/{name}/check")
def check(site: Acting, name: str, offline: bool = False) -> dict[str, Any]:
    """As `qualgate check`: it tries one call to the policy's workflow and to each of its judges."""
    remarks = check_project(project_of(site, name), site.folder, offline)
    return {"ok": all(remark.level != "problem" for remark in remarks), "remarks": list(map(asdict, remarks))}


@routes.get("/policies/{name}/estimate")
def estimate(site: Acting, name: str) -> dict[str, Any]:
    """The calls, tokens and cost to expect of a run."""
    return estimate_run(project_of(site, name), name, site.folder)


@admin.get("/export", response_class=Response, responses={200: {"content": {"application/yaml": {}}}})
def export(site: Acting) -> Response:
    """The stored settings as qualgate.yaml."""
    return Response(export_settings(site), media_type="application/yaml")

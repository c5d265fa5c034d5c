"""Trace scores, the request log, and trying rules out."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from ...clients.deploy_events import Time
from ...clients.golden import MOST_BYTES
from ...decisions.periods import Unit
from ...metrics.evaluators import find_evaluator, template_names
from ...models.fields import Count, Label, Settings
from ...models.monitoring import Rule
from ...models.policies import TimeZone
from ...models.traces import ScoreStatus
from ...services import erasing, request_log, rule_lists, rules, score_statistics
from ...services.access import require
from ...services.evaluator_usage import evaluator_usage
from ...services.score_statistics import Scope
from ...services.site import Site
from ...services.suite_items import upload_ground_truth
from .. import replies
from ..bodies import read_body
from ..routing import Acting, AdminRoute, MemberRoute, Paged, Search, router
from .settings import FILE_BODY, FileFormat

routes, admin = router(MemberRoute, "traces"), router(AdminRoute, "traces")

Json = dict[str, Any]
Many = Annotated[list[str] | None, Query(max_length=100)]
_FILES: dict[int | str, Any] = {200: {"content": {"text/csv": {}}}}


async def _scope(
    workflow: str | None = None,
    period: Literal["1", "7", "30", "all"] = "7",
    since: Time | None = None,
    until: Time | None = None,
    model: Many = None,
    type: Many = None,
    status: ScoreStatus | None = None,
    unit: Unit | None = None,
    timezone: TimeZone = "UTC",
) -> Scope:
    return Scope(**{name: value for name, value in locals().items() if value is not None})


Scoped = Annotated[Scope, Depends(_scope)]


class Chosen(Settings):
    ids: Annotated[list[Count], Field(max_length=1000)] | None = None
    """By default, all of the workflow's failed scores."""


class Backfill(Settings):
    since: Time
    until: Time | None = None
    confirm: bool = False
    """Without it, the answer is only the cost."""


class Erasure(Settings):
    user_id: Label | None = None
    session_id: Label | None = None


def _download(site: Site, pieces: Any, name: str, suffix: str) -> StreamingResponse:
    disposition = f'attachment; filename="{name}-{site.now():%Y%m%d-%H%M%S}.{suffix}"'
    kind = "text/csv" if suffix == "csv" else "application/json"
    return StreamingResponse(pieces, media_type=kind, headers={"content-disposition": disposition})


@routes.get("/scores/summary")
def summarise_scores(site: Acting, scope: Scoped) -> Json:
    """Counts by status, the mean with its change, trends, and figures by type and by answering model."""
    return score_statistics.summarise_scores(site, scope)


@routes.get("/scores", response_model=replies.Page[Json])
def list_scores(site: Acting, scope: Scoped, paging: Paged) -> Any:
    return score_statistics.list_scores(site, scope, paging)


@routes.get("/scores/export", responses=_FILES)
def export_scores(
    site: Acting, scope: Scoped, format: Literal["csv", "json"] = "csv", search: Search = ""
) -> StreamingResponse:
    return _download(site, score_statistics.export_scores(site, scope, format == "csv", search), "scores", format)


@routes.post("/workflows/{name}/failed-scores/{action}")
def mend_failed_scores(
    site: Acting, name: str, action: Literal["retry", "delete"], chosen: Chosen | None = None
) -> Json:
    return {"scores": score_statistics.mend_failed(site, name, chosen and chosen.ids, action == "delete")}


@routes.get("/workflows/{name}/traces", response_model=replies.Page[Json])
def list_traces(
    site: Acting,
    name: str,
    paging: Paged,
    rule: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
) -> Any:
    """The request log, with one rule's score."""
    return request_log.list_traces(site, name, paging, rule, since, until)


@routes.get("/workflows/{name}/traces/export", responses=_FILES)
def export_traces(
    site: Acting,
    name: str,
    rule: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    search: Search = "",
) -> StreamingResponse:
    return _download(site, request_log.export_traces(site, name, rule, since, until, search), "requests", "csv")


@routes.get("/workflows/{name}/traces/{trace}")
def read_trace(site: Acting, name: str, trace: str) -> Json:
    """Its steps and scores. `rules` says why each rule did or did not score it."""
    return request_log.read_trace(site, name, trace)


@routes.get("/workflows/{name}/rules", response_model=replies.Page[Json])
def list_workflow_rules(site: Acting, name: str) -> Any:
    return rule_lists.list_rules(site, name)


@routes.post("/rules", status_code=201, response_model=replies.Entry)
def create_rule(site: Acting, rule: Rule) -> Any:
    """With a `name` that is new in its workflow. The reply's `name` is the key that it was given."""
    return rule_lists.create_rule(site, rule)


@routes.get("/workflows/{name}/filter-values")
def read_filter_values(site: Acting, name: str) -> Json:
    return rules.known_values(site, name)


@routes.put("/workflows/{name}/ground-truth", openapi_extra={"requestBody": FILE_BODY})
async def put_ground_truth(site: Acting, name: str, request: Request, format: FileFormat = None) -> Json:
    """Store a new version of the file that the workflow's `ground_truth` names."""
    await run_in_threadpool(_require_write, site, name)
    data = await read_body(request, MOST_BYTES)
    return await run_in_threadpool(upload_ground_truth, site, name, data, format and f".{format}")


def _require_write(site: Site, workflow: str) -> None:
    with site.reading() as connection:
        require(site, connection, "write", "workflows", workflow)


@routes.post("/rule-previews")
def preview_rule(site: Acting, rule: Rule) -> Json:
    """What a rule would match among the latest traces, and the values that its variables would get."""
    return rules.preview_rule(site, rule)


@routes.post("/rules/{name}/backfill")
def backfill(site: Acting, name: str, wish: Backfill) -> Json:
    return rules.backfill(site, name, wish.since, wish.until, wish.confirm)


@routes.get("/evaluators/{name}/usage")
def read_evaluator_usage(site: Acting, name: str) -> Json:
    return evaluator_usage(site, name)


@routes.get("/evaluator-templates")
def list_templates() -> Json:
    items = [{"name": name, "settings": find_evaluator(name, {}).written()} for name in template_names()]
    return {"items": items, "total": len(items), "hidden": 0}


@admin.get("/unknown-workflows")
def list_unknown_workflows(site: Acting) -> Json:
    """Service names that have sent traces, and that no workflow has."""
    items = request_log.unknown_workflows(site)
    return {"items": items, "total": len(items), "hidden": 0}


@admin.post("/erasures")
def erase(site: Acting, whose: Erasure) -> Json:
    """Remove one user's or one session's traces, with their scores."""
    return {"traces": erasing.erase_traces(site, whose.user_id, whose.session_id)}

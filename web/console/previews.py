"""The API's trials and previews, as parts of a page. A refusal is the API's, so that a form shows it the same way."""

from collections.abc import Callable
from inspect import Parameter, iscoroutinefunction, signature
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from ...services.suites import Recommending, stored_recommendations
from ..api import golden, settings, traces, trials, trust
from ..api.settings import FileFormat
from ..routing import Acting, AdminRoute, MemberRoute
from .pages import Screen, Shown, page_router

members, admin = page_router(MemberRoute), page_router(AdminRoute)


def _as_part(endpoint: Callable[..., Any], template: str) -> Callable[..., Any]:
    """It takes what the endpoint takes."""

    async def shown(screen: Screen, **given: Any) -> Response:
        found = await (endpoint(**given) if iscoroutinefunction(endpoint) else run_in_threadpool(endpoint, **given))
        return screen.part(f"previews/{template}", found=found)

    own = signature(endpoint)
    screen = Parameter("screen", Parameter.KEYWORD_ONLY, annotation=Shown)
    shown.__signature__ = own.replace(parameters=[*own.parameters.values(), screen], return_annotation=Response)  # type: ignore[attr-defined]
    return shown


async def _try_upload(
    site: Acting, name: str, request: Request, path: str, format: FileFormat = None
) -> dict[str, Any]:
    return await golden.upload_golden(site, name, request, path, format, dry_run=True)


def _recommend(site: Acting, wish: Recommending) -> dict[str, Any]:
    return {"items": [task.as_json() for task in stored_recommendations(site, wish)]}


for _router, _path, _endpoint, _template in (
    (members, "workflows/{name}", trials.try_workflow, "answer"),
    (members, "judges/{name}", trials.check_judge, "remarks"),
    (members, "policies/{name}", settings.check, "remarks"),
    (members, "evaluator", trials.try_evaluator, "score"),
    (members, "rival", trust.compare_with_rival, "rival"),
    (members, "schedule", trials.preview_ticks, "schedule"),
    (members, "rule", traces.preview_rule, "rule"),
    (members, "filter-values/{name}", traces.read_filter_values, "values"),
    (members, "backfills/{name}", traces.backfill, "backfill"),
    (members, "recommended", _recommend, "tasks"),
    (members, "golden/{name}", _try_upload, "golden"),
    (admin, "golden", golden.preview_golden, "golden"),
):
    _router.post(f"/previews/{_path}")(_as_part(_endpoint, _template))

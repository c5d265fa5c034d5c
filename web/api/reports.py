"""A run's items in depth, its report as a file, and two runs compared."""

from typing import Annotated, Any

from fastapi import Query, Response

from ...services.audit import audit_export
from ...services.comparing import Move, compare_items, compare_runs
from ...services.dossiers import Depth, dossier
from ...services.rendering import ITEMS, Format, render
from .. import replies
from ..routing import Acting, MemberRoute, Paged, router

routes = router(MemberRoute, "reports")

Items = Annotated[int, Query(ge=0, le=1000, description="How many of each kind, for each metric.")]
By = Annotated[list[str] | None, Query(max_length=20, description="Golden set columns. By default, the categories.")]
_FILES: dict[Format, tuple[str, str]] = {
    "html": ("text/html", "html"),
    "markdown": ("text/markdown", "md"),
    "junit": ("application/xml", "xml"),
}


@routes.get("/runs/{run_id}/details", response_model=replies.Run)
def read_details(site: Acting, run_id: int, items: Items = 10, by: By = None) -> Any:
    """The run with `details`: each metric's worst, worse, better, flaky and unscored items, breakdowns and trend."""
    return dossier(site, run_id, Depth(items, by))


@routes.get(
    "/runs/{run_id}/report",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind, _ in _FILES.values()}}},
)
def read_report(site: Acting, run_id: int, format: Format = "html", by: By = None) -> Response:
    text, (kind, suffix) = render(dossier(site, run_id, Depth(ITEMS[format], by)), format), _FILES[format]
    audit_export(site, f"runs.{run_id}")
    return Response(
        text, media_type=kind, headers={"content-disposition": f'attachment; filename="run-{run_id}.{suffix}"'}
    )


@routes.get("/runs/{run_id}/compare/{other_id}")
def compare(site: Acting, run_id: int, other_id: int, items: Items = 10) -> dict[str, Any]:
    """The other run against this one, as `qualgate compare --json` gives it."""
    return compare_runs(site, run_id, other_id, items)


@routes.get("/runs/{run_id}/compare/{other_id}/items", response_model=replies.Page[dict[str, Any]])
def list_compared_items(
    site: Acting, run_id: int, other_id: int, paging: Paged, metric: str, move: Move = "worse"
) -> Any:
    """Those that moved most come first."""
    return compare_items(site, run_id, other_id, metric, move, paging)

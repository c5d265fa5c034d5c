"""The scores of production traces."""

from datetime import date
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response

from ...decisions.periods import Unit
from ...models.traces import ScoreStatus
from ...services.score_statistics import Scope, list_scores, score_facets, summarise_scores
from . import charts
from .formats import url
from .pages import Paged, Shown, page_router

pages = page_router()

Many = Annotated[list[str] | None, Query(max_length=100)]


@pages.get("/scores")
def scores_page(
    screen: Shown,
    paging: Paged,
    workflow: str | None = None,
    period: Literal["1", "7", "30", "all", "custom"] = "7",
    first: date | None = None,
    last: date | None = None,
    model: Many = None,
    type: Many = None,
    status: ScoreStatus | None = None,
    unit: Unit | None = None,
) -> Response:
    site, viewer = screen.site, screen.viewer
    since, until = viewer.span(first, last) if period == "custom" else (None, None)
    chosen = {"workflow": workflow, "model": model or [], "type": type or [], "status": status, "unit": unit}
    scope = Scope(
        **chosen, period="all" if period == "custom" else period, since=since, until=until, timezone=viewer.zone.key
    )
    summary = summarise_scores(site, scope)
    return screen.page(
        "scores",
        period=period,
        scope=scope,
        summary=summary,
        found=list_scores(site, scope, paging),
        facets=score_facets(site, scope),
        chart=charts.score_chart(summary, viewer),
        export=partial(
            url,
            "api",
            "scores",
            "export",
            search=paging.search,
            **scope.model_dump(mode="json", exclude={"unit", "timezone"}),
        ),
    )

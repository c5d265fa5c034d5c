"""Runs, skips, one run, and two compared."""

from typing import Any

from fastapi import Response

from ...models.errors import NotFound
from ...models.results import Status, Verdict
from ...models.triggers import APART, Trigger
from ...services.comparing import Move, compare_items, compare_runs
from ...services.dossiers import Depth, dossier
from ...services.history import list_runs, may_change, read_run, report
from ...services.listing import Paging
from ...services.results import list_results, other_scores
from ...services.skips import list_skips
from .pages import Paged, Shown, page_router

pages = page_router()


@pages.get("/runs")
def runs_page(
    screen: Shown,
    paging: Paged,
    policy: str | None = None,
    workflow: str | None = None,
    verdict: Verdict | None = None,
    trigger: Trigger | None = None,
) -> Response:
    found = list_runs(screen.site, paging, policy, workflow=workflow, verdict=verdict, trigger=trigger)
    return screen.page("runs/list", found=found, verdicts=list(Verdict), triggers=list(Trigger))


@pages.get("/skips")
def skips_page(screen: Shown, paging: Paged, policy: str | None = None, workflow: str | None = None) -> Response:
    return screen.page("runs/skips", found=list_skips(screen.site, paging, policy, workflow=workflow))


def _most_telling(run: dict[str, Any]) -> str | None:
    failed = (check["metric"] for check in run["checks"] if check["result"] == "fail")
    broken = (name for name, metric in run["metrics"].items() if metric["scored"] < metric["items"])
    return next(iter((*failed, *broken, *(check["metric"] for check in run["checks"]), *run["metrics"])), None)


@pages.get("/runs/{run_id}")
def run_page(
    screen: Shown, run_id: int, paging: Paged, metric: str | None = None, status: Status | None = None
) -> Response:
    site = screen.site
    run, items = report(stored := read_run(site, run_id, with_plan=True)), {}
    if chosen := (metric or _most_telling(run)) if run["metrics"] else None:
        results = list_results(site, run_id, paging, chosen, status)
        others = other_scores(site, stored, chosen, [each["key"] for each in results["items"]])
        plan = stored.plan["metrics"][chosen]
        items = {
            "results": results,
            "others": others,
            "bounded": plan["from_0_to_1"],
            "timed": plan["type"] == "latency",
        }
        run = dossier(site, run_id, Depth(items=0, metric=chosen))
    rights = {"writable": may_change(site, stored), "apart": run["trigger"] in APART}
    return screen.page("runs/run", run=run, chosen=chosen, statuses=list(Status), **items, **rights)


@pages.get("/compare")
def compare_page(
    screen: Shown,
    paging: Paged,
    a: int | None = None,
    b: int | None = None,
    metric: str | None = None,
    move: Move | None = None,
) -> Response:
    site = screen.site
    choices = list_runs(site, Paging(1, 100), suite=read_run(site, b).suite if b else None)["items"]
    if not (a and b):
        return screen.page("runs/compare", a=a, b=b, choices=choices, compared=None)
    compared = compare_runs(site, a, b, 0)
    usable = {name: own for name, own in compared["metrics"].items() if not own["problem"]}
    if metric and metric not in usable:
        raise NotFound(f"The two runs cannot be compared on '{metric}'.")
    chosen, items = metric or max(usable, key=lambda name: usable[name]["worse"], default=None), None
    if chosen:
        move = move or ("worse" if usable[chosen]["worse"] else "better" if usable[chosen]["better"] else "same")
        items = compare_items(site, a, b, chosen, move, paging)
    return screen.page(
        "runs/compare", a=a, b=b, choices=choices, compared=compared, chosen=chosen, move=move, found=items
    )

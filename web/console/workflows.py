"""A workflow's quality and its settings."""

from typing import Any

from fastapi import Response

from ...metrics.registry import BUILT_IN, metric_class
from ...models.connections import Workflow
from ...models.errors import NotFound
from ...models.policies import Policy
from ...services.editing import read_entry
from ...services.history import list_runs, read_run, report
from ...services.listing import Paging
from ...services.overview import policy_trend
from ...services.site import Site
from ...services.skips import list_skips
from ...services.standing import policies_of, with_standing
from . import charts
from .forms import DAYS, Form, entry_form, schedule_preset
from .pages import Screen, Shown, page_router

pages = page_router()

LATEST = 10


@pages.get("/workflows/{name}")
def quality_page(screen: Shown, name: str, policy: str | None = None) -> Response:
    site = screen.site
    workflow, (policies, hidden) = read_entry(site, "workflows", name), policies_of(site, name)
    shared = {"workflow": workflow, "policies": policies, "hidden": hidden}
    if not (chosen := policy or next(iter(policies), None)):
        return screen.page("workflow/no_policy", **shared)
    entry = with_standing(site, [read_entry(site, "policies", chosen)])[0]
    if chosen not in policies:
        raise NotFound(f"There is no policy '{chosen}'.")
    form = entry_form(Policy, entry, screen.may_write(workflow["group"], entry["group"]))
    latest = _latest(site, chosen)
    return screen.page(
        "workflow/quality",
        **shared,
        **_policy_form(screen, form),
        policy=entry,
        last=entry["last_run"] and report(read_run(site, entry["last_run"]["id"])),
        latest=latest,
        unfinished=next((each for each in latest if each.get("verdict") == "pending"), None),
        chart=charts.policy_chart(policy_trend(site, chosen), Policy.model_validate(form.base), screen.viewer),
    )


def _latest(site: Site, policy: str) -> list[dict[str, Any]]:
    both = (*list_runs(site, Paging(1, LATEST), policy)["items"], *list_skips(site, Paging(1, LATEST), policy)["items"])
    return sorted(both, key=lambda each: each.get("last_at") or each["created_at"], reverse=True)[:LATEST]


def _policy_form(screen: Screen, form: Form) -> dict[str, Any]:
    metrics = read_entry(screen.site, "suites", form.base["suite"])["settings"].get("metrics", {})
    shares = [
        name for name, own in metrics.items() if own["type"] in BUILT_IN and metric_class(own["type"]).from_0_to_1
    ]
    preset = Form(None, schedule_preset(form.given("triggers/cron")), "", form.readonly)
    return {"form": form, "metrics": list(metrics), "shares": shares, "preset": preset, "days": DAYS}


@pages.get("/workflows/{name}/connect")
def connect_page(screen: Shown, name: str, suite: str | None = None) -> Response:
    workflow = read_entry(screen.site, "workflows", name)
    screen.require_write(workflow["group"])
    if not suite:
        return screen.page("workflow/connect", workflow=workflow, form=None)
    base = {"workflow": name, "suite": suite}
    return screen.page("workflow/connect", workflow=workflow, **_policy_form(screen, Form(Policy, base)))


@pages.get("/workflows/{name}/settings")
def workflow_settings_page(screen: Shown, name: str) -> Response:
    workflow = read_entry(screen.site, "workflows", name)
    form = entry_form(Workflow, workflow, screen.may_write(workflow["group"]))
    return screen.page("workflow/settings", workflow=workflow, form=form)

"""The overview, and the first set-up."""

from fastapi import Response

from ...clients.workflow_request import reports_contexts
from ...models.connections import Judge, Workflow
from ...services.access import require_admin
from ...services.editing import read_entry
from ...services.overview import overview
from .forms import Form, entry_form
from .pages import Paged, Shown, page_router

pages = page_router()


@pages.get("/")
def overview_page(screen: Shown, paging: Paged) -> Response:
    return screen.page("overview", found=overview(screen.site, paging))


@pages.get("/setup")
def setup_workflow_page(screen: Shown, workflow: str | None = None) -> Response:
    require_admin(screen.site)
    form = entry_form(Workflow, read_entry(screen.site, "workflows", workflow), True) if workflow else Form(Workflow)
    return screen.page("setup/workflow", form=form, name=workflow)


@pages.get("/setup/{name}/judge")
def setup_judge_page(screen: Shown, name: str) -> Response:
    require_admin(screen.site)
    return screen.page("setup/judge", name=read_entry(screen.site, "workflows", name)["name"], form=Form(Judge))


@pages.get("/setup/{name}/golden")
def setup_golden_page(screen: Shown, name: str) -> Response:
    require_admin(screen.site)
    workflow = Workflow.model_validate(read_entry(screen.site, "workflows", name)["settings"])
    return screen.page("setup/golden", name=name, has_contexts=reports_contexts(workflow))

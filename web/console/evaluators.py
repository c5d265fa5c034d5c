"""Evaluators and their templates."""

from fastapi import Response

from ...metrics.evaluators import find_evaluator, template_names
from ...models.config import default_judge
from ...models.suites import Evaluator
from ...services.editing import list_entries, read_entry
from ...services.evaluator_usage import evaluator_counts, evaluator_usage
from ...services.settings import stored_config
from .forms import Form, entry_form
from .pages import Paged, Shown, page_router
from .trust import trust_brief

pages = page_router()


@pages.get("/evaluators")
def evaluators_page(screen: Shown, paging: Paged) -> Response:
    config, wanted = stored_config(screen.site), paging.search.casefold()
    templates = {name: find_evaluator(name, {}) for name in template_names() if name not in config.evaluators}
    return screen.page(
        "evaluators/list",
        found=list_entries(screen.site, "evaluators", paging),
        templates={
            name: each
            for name, each in templates.items()
            if wanted in f"{name} {screen.viewer.message(each.description)}".casefold()
        },
        counts=evaluator_counts(config),
    )


@pages.get("/new/evaluator")
def new_evaluator_page(screen: Shown, template: str | None = None) -> Response:
    screen.require_write()
    actor, base = screen.site.actor, find_evaluator(template, {}).written() if template else {}
    if template:
        base["description"] = screen.viewer.message(base["description"])
    if not screen.may_write("default"):
        base["group"] = next(group for group, role in actor.roles.items() if role == "write")
    return screen.page("evaluators/form", name=None, form=Form(Evaluator, base), templates=template_names())


@pages.get("/evaluators/{name}")
def evaluator_page(screen: Shown, name: str) -> Response:
    site, config = screen.site, stored_config(screen.site)
    if is_template := name in template_names() and name not in config.evaluators:
        form = Form(Evaluator, find_evaluator(name, {}).written(), "", readonly=True)
    else:
        entry = read_entry(site, "evaluators", name)
        form = entry_form(Evaluator, entry, screen.may_write(entry["group"]))
    judge = form.given("judge") or default_judge(config.judges)
    return screen.page(
        "evaluators/form",
        name=name,
        form=form,
        is_template=is_template,
        trust=trust_brief(screen, f"evaluators/{name}"),
        usage=evaluator_usage(site, name),
        judge=judge and read_entry(site, "judges", judge),
    )

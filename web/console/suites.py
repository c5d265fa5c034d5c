"""Suites: the tree with its gate, a metric, the runs and the golden sets."""

from typing import Any

from fastapi import Response

from ...decisions.suite_tree import subgroups_of, tree_of
from ...metrics.registry import BUILT_IN, metric_class
from ...models.errors import NotFound
from ...models.items import OWN_COLUMNS
from ...models.suites import AREAS, MetricEntry, Suite
from ...services.editing import list_entries, read_entry
from ...services.history import list_runs
from ...services.listing import Paging, no_rows
from ...services.settings import GOLDEN_VERSIONS
from ...services.suite_items import list_items, list_versions
from .forms import Form, entry_form
from .pages import Paged, Screen, Shown, page_router
from .trust import trust_brief

pages = page_router()


def _suite(screen: Screen, name: str) -> dict[str, Any]:
    """What all of a suite's pages have. `files` says of each golden set whether it is stored."""
    entry = read_entry(screen.site, "suites", name)
    suite = Suite.model_validate(entry["settings"])
    files = {suite.golden_of(metric).path: metric in entry[GOLDEN_VERSIONS] for metric in suite.metrics}
    return {"entry": entry, "suite": suite, "files": files, "writable": screen.may_write(entry["group"])}


@pages.get("/suites")
def suites_page(screen: Shown, paging: Paged) -> Response:
    return screen.page("suites/list", found=list_entries(screen.site, "suites", paging))


@pages.get("/new/suite")
def new_suite_page(screen: Shown, workflow: str | None = None) -> Response:
    screen.require_write()
    return screen.page("suites/new", form=Form(None, {"workflow": workflow} if workflow else {}))


@pages.get("/suites/{name}")
def suite_page(screen: Shown, name: str, edit: bool = False) -> Response:
    shared = _suite(screen, name)
    form = entry_form(Suite, shared["entry"], shared["writable"])
    return screen.page(
        "suites/tree", **shared, tree=tree_of(shared["suite"]), form=form, editing=edit and shared["writable"]
    )


@pages.get("/suites/{name}/metric")
def metric_page(
    screen: Shown, name: str, metric: str | None = None, area: str | None = None, subgroup: str | None = None
) -> Response:
    shared = _suite(screen, name)
    entry, suite = shared["entry"], shared["suite"]
    if metric is None:
        screen.require_write(entry["group"])
        golden = None if suite.golden else next(iter(shared["files"]), "golden.csv")
        given = {"type": "exact_match", "area": area, "subgroup": subgroup, "golden": golden}
        base = {key: value for key, value in given.items() if value}
    elif (base := entry["settings"].get("metrics", {}).get(metric)) is None:
        raise NotFound(f"The suite has no metric '{metric}'.")
    if base["type"] == "python" and not screen.site.actor.admin:
        shared["writable"] = False
    types = {kind: {field.alias or key for key, field in metric_class(kind).model_fields.items()} for kind in BUILT_IN}
    return screen.page(
        "suites/metric",
        **shared,
        metric=metric,
        trust=trust_brief(screen, f"metrics/{name}/{metric}") if metric else None,
        form=Form(MetricEntry, base, entry["version"], not shared["writable"]),
        types=[kind for kind in types if kind != "python" or screen.site.actor.admin],
        having=lambda key: "type=" + " ".join(kind for kind, keys in types.items() if key in keys),
        areas=AREAS,
        subgroups=sorted({each for own in AREAS for each in subgroups_of(suite, own)}),
    )


@pages.get("/suites/{name}/runs")
def suite_runs_page(screen: Shown, name: str, paging: Paged) -> Response:
    return screen.page("suites/runs", **_suite(screen, name), found=list_runs(screen.site, paging, suite=name))


@pages.get("/suites/{name}/golden")
def golden_page(
    screen: Shown, name: str, paging: Paged, path: str | None = None, version: str | None = None
) -> Response:
    shared, found = _suite(screen, name), no_rows()
    file = path or next(iter(shared["files"]), None)
    if file and shared["files"].get(file, True):
        found = list_items(screen.site, name, file, paging, version)
    columns = [column for column in found.get("columns", ()) if column not in OWN_COLUMNS]
    return screen.page("suites/golden", **shared, file=file, found=found, columns=columns, old=bool(version))


@pages.get("/suites/{name}/golden/item")
def golden_item_page(
    screen: Shown, name: str, path: str, position: int | None = None, version: str | None = None
) -> Response:
    """It shows the item as the list did, so that a save after someone else's edit is refused."""
    shared = _suite(screen, name)
    screen.require_write(shared["entry"]["group"])
    form, columns = Form(), []
    if shared["files"].get(path, True):
        found = list_items(screen.site, name, path, Paging(min(max(position or 0, 0), 10**7) + 1, 1), version)
        if position is not None and found["positions"] != [position]:
            raise NotFound(f"The golden set has no item at position {position}.")
        if position is not None:
            item = found["items"][0]  # The last of its turns is its question.
            form = Form(None, item | {"question": ""} if "turns" in item else item, found["version"])
        columns = [column for column in found["columns"] if column not in OWN_COLUMNS]
    return screen.page("suites/item", **shared, file=path, position=position, form=form, columns=columns)


@pages.get("/suites/{name}/golden/versions")
def golden_versions_page(screen: Shown, name: str, paging: Paged, path: str) -> Response:
    return screen.page(
        "suites/versions", **_suite(screen, name), file=path, found=list_versions(screen.site, name, path, paging)
    )

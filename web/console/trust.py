"""The labelling queue, calibration, and making golden items of traces."""

from typing import Annotated

from fastapi import Query, Response

from ...models.errors import BadInput, NotFound
from ...models.fields import Count
from ...services.calibrating import calibrate
from ...services.labelling import label_queue
from ...services.promoting import MOST_AT_ONCE, Promotion, Promotions, promote
from ...services.settings import stored_config
from .forms import Form
from .pages import Screen, Shown, page_router

pages = page_router()


def _may_label(screen: Screen, subject: str) -> bool:
    config, (kind, name, *_) = stored_config(screen.site), subject.split("/")
    if kind == "rules":
        return screen.may_write(config.workflows[config.all_rules()[name].workflow].group)
    return kind == "metrics" and name in config.suites and screen.may_write(config.suites[name].group)


@pages.get("/labels")
def labels_page(
    screen: Shown,
    subject: str,
    run: Count | None = None,
    worst: bool = False,
    anew: bool = False,
    id: str | None = None,
    after: str | None = None,
) -> Response:
    return screen.page("trust/labels", queue=label_queue(screen.site, subject, run, worst, anew, id, after))


@pages.get("/calibration")
def calibration_page(screen: Shown, subject: str, run: Count | None = None) -> Response:
    found = calibrate(screen.site, subject, run)
    writable = [name for name in found["sources"] if _may_label(screen, name)]
    return screen.page("trust/calibration", found=found, writable=writable, run=run)


@pages.get("/promote")
def promote_page(
    screen: Shown, trace: Annotated[list[str], Query(max_length=MOST_AT_ONCE)], to: str | None = None
) -> Response:
    """Each trace is WORKFLOW/ID, and `to` is SUITE/PATH."""
    screen.require_write()
    config, links = stored_config(screen.site), [each.rpartition("/")[::2] for each in dict.fromkeys(trace)]
    used = {policy.suite for policy in config.policies.values() if policy.workflow == links[0][0]}
    suites = sorted(
        (name for name, suite in config.suites.items() if screen.may_write(suite.group)),
        key=lambda name: name not in used,
    )
    targets = list(
        dict.fromkeys(f"{name}/{file.path}" for name in suites for file in config.suites[name].golden_files().values())
    )
    if not targets:
        return screen.page("trust/promote", targets=[])
    if (target := to or targets[0]) not in targets:
        raise NotFound(f"There is no golden set '{target}' that you may change.")
    suite, _, path = target.partition("/")
    wishes = [Promotion.model_construct(workflow=workflow, trace=key) for workflow, key in links]
    drafts = promote(screen.site, suite, Promotions.model_construct(items=wishes, path=path, dry_run=True))["items"]
    new = [each for each in drafts if each["added"]]
    rows = [
        {key: each[key] for key in ("workflow", "trace")}
        | {key: each["item"].get(key) for key in ("question", "answer")}
        for each in new
    ]
    return screen.page(
        "trust/promote",
        targets=targets,
        target=target,
        suite=suite,
        known=[each for each in drafts if not each["added"]],
        notes={each["trace"]: each for each in new},
        form=Form(Promotions, {"path": path, "items": rows}),
    )


def trust_brief(screen: Screen, subject: str) -> dict[str, object] | None:
    """For the page of a metric, a rule or an evaluator. None while it has no scores."""
    try:
        return calibrate(screen.site, subject)
    except (NotFound, BadInput):
        return None

"""Labels, calibration, and golden items made of traces."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from ...clients.files import uploaded
from ...clients.golden import MOST_BYTES
from ...models.fields import Count, Label, Settings, Share
from ...services import labelling
from ...services.calibrating import calibrate
from ...services.label_subjects import find_subject
from ...services.promoting import Promotions, promote
from ...services.rivals import Rival, compare_judges
from ...services.site import Site
from ..bodies import read_body
from ..routing import Acting, MemberRoute, router
from .settings import FILE_BODY, FileFormat

routes = router(MemberRoute, "trust")

Json = dict[str, Any]
Subject = Annotated[str, Query(description="metrics/SUITE/METRIC or rules/RULE; to calibrate, also evaluators/NAME.")]


class NewLabel(Settings):
    id: Label
    label: labelling.Word


@routes.get("/labels/next")
def next_to_label(
    site: Acting, subject: Subject, run: Count | None = None, worst: bool = False, anew: bool = False
) -> Json:
    """A randomly drawn answer, without its score. With `anew`, a rule's sample starts over from its latest scores."""
    return labelling.label_queue(site, subject, run, worst, anew)


@routes.post("/labels")
def save_label(site: Acting, subject: Subject, given: NewLabel) -> Json:
    """It answers with the judge's score."""
    return labelling.save_label(site, subject, given.id, given.label)


def _require_write(site: Site, subject: str) -> None:
    with site.reading() as connection:
        find_subject(site, connection, subject, "write")


def _import(site: Site, subject: str, data: bytes, suffix: str) -> Json:
    with uploaded(data, f"labels.{suffix}") as path:
        return labelling.import_labels(site, subject, path)


@routes.post("/labels/import", openapi_extra={"requestBody": FILE_BODY})
async def import_labels(site: Acting, subject: Subject, request: Request, format: FileFormat = None) -> Json:
    """A table with `id` and `label`, and optionally `labelled_by`."""
    await run_in_threadpool(_require_write, site, subject)
    return await run_in_threadpool(_import, site, subject, await read_body(request, MOST_BYTES), format or "csv")


@routes.get("/labels/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_labels(
    site: Acting,
    subject: Subject,
    sample: Annotated[int | None, Query(ge=1, le=10_000)] = None,
    run: Count | None = None,
) -> Response:
    """The labels; or, with `sample`, so many randomly drawn answers to label elsewhere."""
    headers = {"content-disposition": f'attachment; filename="{"to-label" if sample else "labels"}.csv"'}
    return Response(labelling.export_labels(site, subject, sample, run), media_type="text/csv", headers=headers)


@routes.get("/calibration")
def read_calibration(site: Acting, subject: Subject, run: Count | None = None, pass_score: Share | None = None) -> Json:
    return calibrate(site, subject, run, pass_score)


@routes.post("/calibration/compare")
def compare_with_rival(site: Acting, subject: Subject, rival: Rival) -> Json:
    """Have the judge in use and another, or another evaluator, score the labelled answers."""
    return compare_judges(site, subject, rival)


@routes.post("/suites/{name}/golden/from-traces")
def add_items_from_traces(site: Acting, name: str, wish: Promotions) -> Json:
    return promote(site, name, wish)

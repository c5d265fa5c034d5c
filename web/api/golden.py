"""A stored suite's golden sets. `path` is the set's file name in the suite, where that has several."""

from typing import Annotated, Any

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool

from ...clients.golden import MOST_BYTES
from ...services import golden_editing, suite_items
from ...services.first_policy import FirstPolicy, create_first_policy, uploaded_file
from ...services.history import read_run, report
from ...services.queueing import Request as RunRequest
from ...services.queueing import queue_run
from .. import replies
from ..bodies import read_body
from ..routing import Acting, AdminRoute, MemberRoute, Paged, router
from .settings import FILE_BODY, Expected, FileFormat

routes, admin = router(MemberRoute, "golden sets"), router(AdminRoute, "golden sets")

Json = dict[str, Any]
Cells = dict[str, str | list[str]]
_FILE = {"requestBody": FILE_BODY}


@routes.get("/suites/{name}/golden", response_model=replies.Page[Json])
def list_golden_items(
    site: Acting, name: str, paging: Paged, path: str | None = None, version: str | None = None
) -> Any:
    return suite_items.list_items(site, name, path, paging, version)


@routes.put("/suites/{name}/golden", openapi_extra=_FILE)
async def upload_golden(
    site: Acting, name: str, request: Request, path: str | None = None, format: FileFormat = None, dry_run: bool = False
) -> Json:
    """Store a new version. The body is the file, by default in the format of its name in the suite."""
    await run_in_threadpool(suite_items.upload_targets, site, name, path)
    data = await read_body(request, MOST_BYTES)
    return await run_in_threadpool(suite_items.upload_golden, site, name, path, data, format and f".{format}", dry_run)


@routes.post("/suites/{name}/golden/items", status_code=201)
def add_golden_item(site: Acting, name: str, item: Cells, path: str | None = None) -> Json:
    return golden_editing.add_item(site, name, path, item)


@routes.put("/suites/{name}/golden/items/{position}")
def replace_golden_item(
    site: Acting, name: str, position: int, item: Cells, read: Expected, path: str | None = None
) -> Json:
    """If-Match takes the golden set's version."""
    return golden_editing.replace_item(site, name, path, position, item, read)


@routes.delete("/suites/{name}/golden/items/{position}")
def remove_golden_item(site: Acting, name: str, position: int, read: Expected, path: str | None = None) -> Json:
    return golden_editing.replace_item(site, name, path, position, None, read)


@routes.get("/suites/{name}/golden/versions", response_model=replies.Page[Json])
def list_golden_versions(site: Acting, name: str, paging: Paged, path: str | None = None) -> Any:
    return suite_items.list_versions(site, name, path, paging)


@routes.post("/suites/{name}/golden/versions/{version}/restore", status_code=204)
def restore_golden_version(site: Acting, name: str, version: str, path: str | None = None) -> None:
    golden_editing.restore_version(site, name, path, version)


@admin.post("/golden-previews", openapi_extra=_FILE)
async def preview_golden(request: Request, file: str, question: str | None = None, answer: str | None = None) -> Json:
    """How a file would be read. Nothing is stored."""
    data = await read_body(request, MOST_BYTES)
    parsed = await run_in_threadpool(suite_items.parse_upload, uploaded_file(file, question, answer), data, None)
    return suite_items.outline(parsed)


@admin.post("/workflows/{name}/first-policy", status_code=202, response_model=replies.Run, openapi_extra=_FILE)
async def start_first_policy(site: Acting, name: str, request: Request, wish: Annotated[FirstPolicy, Query()]) -> Any:
    """Make a suite of the golden set in the body, connect it, and queue a run."""
    await run_in_threadpool(create_first_policy, site, name, wish, await read_body(request, MOST_BYTES))
    ticket = await run_in_threadpool(queue_run, site, RunRequest(wish.suite))
    return report(await run_in_threadpool(read_run, site, ticket.run_id))

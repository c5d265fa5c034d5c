"""A stored suite's golden sets: uploading one, and reading them back."""

from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from ..clients.files import uploaded
from ..clients.golden import read_golden, require_answers
from ..models.connections import Workflow
from ..models.errors import BadInput, NotFound
from ..models.items import GoldenSet, Item
from ..models.suites import GoldenFile, Suite
from ..models.tables import golden_history, golden_items, golden_sets
from ..models.text import suggestion
from .access import require
from .editing import Body, change_entry, find_entry, read_entry
from .golden_sets import store_golden, stored_shape
from .listing import Listing, Page, Paging
from .settings import GOLDEN_VERSIONS, TRUTH_VERSION, suite_in
from .site import Site


def files_at(suite: Suite, path: str | None) -> dict[str, GoldenFile]:
    """By metric. The path may be left out where the suite has only one."""
    files = {metric: suite.golden_of(metric) for metric in suite.metrics}
    paths = {file.path for file in files.values()}
    if not paths:
        raise NotFound("The suite has no metric yet, and so no golden set.")
    if path is None and len(paths) != 1:
        raise BadInput(f"Say which golden set with `path`. {suggestion('', paths)}")
    if path is not None and path not in paths:
        raise NotFound(f"No metric of the suite uses the golden set '{path}'. {suggestion(path, paths)}")
    return {metric: file for metric, file in files.items() if path in (None, file.path)}


def upload_targets(site: Site, name: str, path: str | None) -> dict[str, GoldenFile]:
    """Known before the upload is read, so that one who may not write is refused at once."""
    with site.reading() as connection:
        require(site, connection, "write", "suites", name)
        return files_at(Suite.model_validate(find_entry(site, connection, "suites", name)["settings"]), path)


def upload_golden(
    site: Site, name: str, path: str | None, data: bytes, suffix: str | None = None, dry_run: bool = False
) -> dict[str, Any]:
    """The bytes are read as the file that the suite names would be, unless `suffix` gives another format."""
    files = upload_targets(site, name, path)
    parsed = {file: parse_upload(file, data, suffix) for file in set(files.values())}

    def attach(connection: sa.Connection, before: Body | None) -> Body:
        assert before
        for golden in parsed.values():
            store_golden(connection, golden, site.now())
        versions = {metric: parsed[file].version for metric, file in files.items() if metric in before["metrics"]}
        return before | {GOLDEN_VERSIONS: before[GOLDEN_VERSIONS] | versions}

    if not dry_run:
        change_entry(site, "suites", name, attach)
    return outline(parsed[next(iter(files.values()))])


def outline(golden: GoldenSet) -> dict[str, Any]:
    counts = {"items": len(golden.items), "skipped": golden.skipped}
    first = [item.row() for item in golden.items[:5]]
    return {"version": golden.version, **counts, "columns": golden.columns, "notes": golden.notes, "first": first}


def parse_upload(file: GoldenFile, data: bytes, suffix: str | None) -> GoldenSet:
    name = f"upload{(suffix or PurePosixPath(file.path).suffix)[:10]}"
    with uploaded(data, name, None if suffix else PurePosixPath(file.path).name) as path:
        return read_golden(path.parent, file.model_copy(update={"path": name}))


def current_version(body: Body, path: str | None) -> str | None:
    """Of a stored suite's golden set."""
    return next(filter(None, map(body[GOLDEN_VERSIONS].get, files_at(suite_in(body), path))), None)


def of_file(name: str, body: Body, path: str | None) -> sa.ColumnElement[bool]:
    file = next(iter(files_at(suite_in(body), path).values()))
    return (golden_history.c.suite == name) & (golden_history.c.path == file.path)


def require_earlier(connection: sa.Connection, name: str, body: Body, path: str | None, version: str) -> None:
    """A version is found by its hash alone, so it must be one that this suite has had."""
    query = golden_history.select().where(of_file(name, body, path), golden_history.c.version == version)
    if not connection.execute(query).first():
        raise NotFound(f"That golden set has had no version {version}.")


def _readable(site: Site, connection: sa.Connection, name: str) -> Body:
    entry = find_entry(site, connection, "suites", name)
    return entry["settings"] | {GOLDEN_VERSIONS: entry[GOLDEN_VERSIONS]}


def list_items(site: Site, name: str, path: str | None, paging: Paging, version: str | None = None) -> Page:
    """In the order of the file. `positions` holds the place of each."""
    with site.reading() as connection:
        current = current_version(body := _readable(site, connection, name), path)
        if version and version != current:
            require_earlier(connection, name, body, path, version)
        if (shape := stored_shape(connection, version or current or "")) is None:
            raise NotFound("That golden set is not stored. Upload it first.")
        text = sa.type_coerce(golden_items.c.body, sa.Text).label("text")
        query = sa.select(golden_items, text).where(golden_items.c.version == shape.version)
        page = Listing(query, [golden_items.c.position], ("text",), ("position",)).page(connection, paging)
    rows = {"items": [Item(**row["body"]).row() for row in page["items"]]}
    positions = [row["position"] for row in page["items"]]
    return page | rows | {"positions": positions, "version": shape.version, "columns": shape.columns}


def list_versions(site: Site, name: str, path: str | None, paging: Paging) -> Page:
    own = golden_history.c
    query = sa.select(own.version, golden_sets.c.size, own.created_by, own.created_at)
    query = query.join_from(golden_history, golden_sets, own.version == golden_sets.c.version)
    listing = Listing(query, [own.id.desc()], ("version", "created_by"), ("created_at", "size"))
    with site.reading() as connection:
        return listing.page(connection, paging, [of_file(name, _readable(site, connection, name), path)])


def upload_ground_truth(site: Site, workflow: str, data: bytes, suffix: str | None) -> dict[str, Any]:
    file = Workflow.model_validate(read_entry(site, "workflows", workflow)["settings"]).ground_truth
    if file is None:
        raise BadInput(f"The workflow '{workflow}' has no ground_truth. Give it a file name there first.")
    golden = require_answers(parse_upload(file, data, suffix), "upload")

    def attach(connection: sa.Connection, before: Body | None) -> Body:
        store_golden(connection, golden, site.now())
        return (before or {}) | {TRUTH_VERSION: golden.version}

    change_entry(site, "workflows", workflow, attach)
    return {"version": golden.version, "items": len(golden.items), "notes": golden.notes}

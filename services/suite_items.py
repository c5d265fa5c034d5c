"""A stored suite's golden sets: uploading one, and reading them back."""

import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

import sqlalchemy as sa

from ..clients.golden import read_golden
from ..models.config import Config
from ..models.connections import Workflow
from ..models.errors import BadInput, NotFound
from ..models.items import GoldenSet, Item
from ..models.suites import GoldenFile, Suite
from ..models.tables import golden_items
from ..models.text import suggestion
from .access import require
from .editing import Body, change_entry, find_entry, read_entry
from .golden_sets import store_golden, stored_items
from .listing import Listing, Page, Paging
from .planning import draft_from_database
from .project import Project
from .settings import GOLDEN_VERSIONS, TRUTH_VERSION
from .site import Site


def _files_at(suite: Suite, path: str | None) -> dict[str, GoldenFile]:
    """By metric. The path may be left out where the suite has only one."""
    files = {metric: suite.golden_of(metric) for metric in suite.metrics}
    paths = {file.path for file in files.values()}
    if path is None and len(paths) != 1:
        raise BadInput(f"Say which golden set with `path`. {suggestion('', paths)}")
    if path is not None and path not in paths:
        raise NotFound(f"No metric of the suite uses the golden set '{path}'. {suggestion(path, paths)}")
    return {metric: file for metric, file in files.items() if path in (None, file.path)}


def upload_targets(site: Site, name: str, path: str | None) -> dict[str, GoldenFile]:
    """Known before the upload is read, so that one who may not write is refused at once."""
    with site.reading() as connection:
        require(site, connection, "write", "suites", name)
        return _files_at(Suite.model_validate(find_entry(site, connection, "suites", name)["settings"]), path)


def upload_golden(site: Site, name: str, path: str | None, data: bytes, suffix: str | None = None) -> dict[str, Any]:
    """The bytes are read as the file that the suite names would be, unless `suffix` gives another format."""
    files = upload_targets(site, name, path)
    parsed = {file: _parse(file, data, suffix) for file in set(files.values())}

    def attach(connection: sa.Connection, before: Body | None) -> Body:
        assert before
        for golden in parsed.values():
            store_golden(connection, golden, site.now())
        versions = {metric: parsed[file].version for metric, file in files.items() if metric in before["metrics"]}
        return before | {GOLDEN_VERSIONS: before[GOLDEN_VERSIONS] | versions}

    change_entry(site, "suites", name, attach)
    golden = parsed[next(iter(files.values()))]
    counts = {"items": len(golden.items), "skipped": golden.skipped}
    return {"version": golden.version, **counts, "columns": golden.columns, "notes": golden.notes}


def _parse(file: GoldenFile, data: bytes, suffix: str | None) -> GoldenSet:
    name = f"upload{(suffix or PurePosixPath(file.path).suffix)[:10]}"
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / name).write_bytes(data)
        try:
            return read_golden(Path(folder), file.model_copy(update={"path": name}))
        except BadInput as error:
            raise BadInput(str(error).replace(folder + os.sep, "")) from None


def list_items(site: Site, name: str, path: str | None, paging: Paging) -> Page:
    """In the order of the file."""
    with site.reading() as connection:
        entry = find_entry(site, connection, "suites", name)
        metrics = _files_at(Suite.model_validate(entry["settings"]), path)
        if (version := next(filter(None, map(entry[GOLDEN_VERSIONS].get, metrics)), None)) is None:
            raise NotFound("That golden set is not stored. Upload it first.")
        text = sa.type_coerce(golden_items.c.body, sa.Text).label("text")
        query = sa.select(golden_items, text).where(golden_items.c.version == version)
        listing = Listing(
            query, [golden_items.c.position], ("text",), ("position",), lambda row: Item(**row.body).row()
        )
        return listing.page(connection, paging) | {"version": version}


def project_of(site: Site, policy: str) -> Project:
    """One stored policy and what it uses, as if a file held just that."""
    with site.reading() as connection:
        require(site, connection, "read", "policies", policy)
        draft = draft_from_database(site, connection, policy)
        golden_sets = {}
        for metric, shape in draft.golden.items():
            if (file := draft.suite.golden_of(metric)) not in golden_sets:
                keys, items = map(list, zip(*stored_items(connection, shape.version), strict=True))
                golden_sets[file] = GoldenSet(shape.version, items, keys, shape.columns, 0, [])  # type: ignore[arg-type]
    own = {"workflows": {draft.policy.workflow: draft.workflow}, "suites": {draft.policy.suite: draft.suite}}
    config = Config(**own, judges=draft.judges, evaluators=draft.config.evaluators, policies={policy: draft.policy})
    return Project(config, golden_sets)


def upload_ground_truth(site: Site, workflow: str, data: bytes, suffix: str | None) -> dict[str, Any]:
    file = Workflow.model_validate(read_entry(site, "workflows", workflow)["settings"]).ground_truth
    if file is None:
        raise BadInput(f"The workflow '{workflow}' has no ground_truth. Give it a file name there first.")
    golden = _parse(file, data, suffix)

    def attach(connection: sa.Connection, before: Body | None) -> Body:
        store_golden(connection, golden, site.now())
        return (before or {}) | {TRUTH_VERSION: golden.version}

    change_entry(site, "workflows", workflow, attach)
    return {"version": golden.version, "items": len(golden.items), "notes": golden.notes}

"""Editing a stored golden set. Each edit makes a new version."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from ..clients.golden import item_of, with_items
from ..models.errors import Conflict, NotFound, Refused
from ..models.items import Item
from .editing import Body, change_entry
from .golden_sets import store_golden, stored_items, stored_shape
from .settings import GOLDEN_VERSIONS, suite_in
from .site import Site
from .suite_items import current_version, files_at, require_earlier


def _with_version(body: Body, path: str | None, version: str) -> Body:
    """Metrics that read the file by other columns have a version of their own, and keep it."""
    versions, old = body[GOLDEN_VERSIONS], current_version(body, path)
    metrics = [metric for metric in files_at(suite_in(body), path) if versions.get(metric, old) == old]
    return body | {GOLDEN_VERSIONS: versions | dict.fromkeys(metrics, version)}


def edit_items(
    site: Site, suite: str, path: str | None, edit: Callable[[list[Item]], None], read: str | None = None
) -> dict[str, Any]:
    """`edit` changes the list in place. With `read`, it is refused unless that is still the version."""
    made = {}

    def change(connection: sa.Connection, body: Body | None) -> Body:
        assert body
        old = current_version(body, path) or ""
        if read and read != old:
            raise Conflict("The golden set has changed since you read it. Read it again.")
        items, shape = [item for _, item in stored_items(connection, old)], stored_shape(connection, old)
        edit(items)
        if not items:
            raise Refused("A golden set needs at least one item.")
        store_golden(connection, golden := with_items(items, shape.columns if shape else ()), site.now())
        made.update(version=golden.version, items=len(items))
        return _with_version(body, path, golden.version)

    change_entry(site, "suites", suite, change)
    return made


def add_item(site: Site, suite: str, path: str | None, row: Mapping[str, Any]) -> dict[str, Any]:
    return edit_items(site, suite, path, lambda items: items.append(item_of(row)))


def replace_item(
    site: Site, suite: str, path: str | None, position: int, row: Mapping[str, Any] | None, read: str | None
) -> dict[str, Any]:
    """With no row, it is removed."""

    def edit(items: list[Item]) -> None:
        if not 0 <= position < len(items):
            raise NotFound(f"The golden set has no item at position {position}.")
        items[position : position + 1] = [] if row is None else [item_of(row)]

    return edit_items(site, suite, path, edit, read)


def restore_version(site: Site, suite: str, path: str | None, version: str) -> None:
    def change(connection: sa.Connection, body: Body | None) -> Body:
        assert body
        require_earlier(connection, suite, body, path, version)
        return _with_version(body, path, version)

    change_entry(site, "suites", suite, change)

"""Items that were made of traces stay in their golden set when the file is applied."""

from typing import Any

import sqlalchemy as sa

from ..clients.golden import with_items
from ..models.items import FROM_TRACE, GoldenSet, Item
from .golden_sets import stored_items, stored_shape


class Promoted:
    def __init__(self, connection: sa.Connection, in_file: dict[str, GoldenSet]) -> None:
        """`in_file` holds the file's golden sets by version."""
        self._connection, self._in_file = connection, in_file
        self._items: dict[str, list[Item]] = {}
        self.made: dict[tuple[str, str, str], GoldenSet] = {}

    def _linked(self, version: str) -> list[Item]:
        if version not in self._items:
            shape = stored_shape(self._connection, version)
            items = stored_items(self._connection, version) if shape and FROM_TRACE in shape.columns else ()
            self._items[version] = [item for _, item in items if FROM_TRACE in item.columns]
        return self._items[version]

    def added_to(self, version: str, stored: str, applied: str) -> str:
        """The version with the stored one's promoted items, but for those that the file has or had."""
        had = {item.columns[FROM_TRACE] for item in self._linked(applied)} if self._linked(stored) else set()
        if not (own := [item for item in self._linked(stored) if item.columns[FROM_TRACE] not in had]):
            return version
        if (key := (version, stored, applied)) not in self.made:
            golden: Any = self._in_file.get(version)
            items = golden.items if golden else [item for _, item in stored_items(self._connection, version)]
            taken = {text for item in items for text in (item.question, item.columns.get(FROM_TRACE))}
            more = [item for item in own if not {item.question, item.columns[FROM_TRACE]} & taken]
            shape: Any = golden or stored_shape(self._connection, version)
            self.made[key] = with_items([*items, *more], shape.columns)
        return self.made[key].version

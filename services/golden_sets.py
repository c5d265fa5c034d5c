"""Stored versions of golden sets. A version never changes and is never deleted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from ..models.items import GoldenSet, Item
from ..models.tables import golden_items, golden_sets

_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class GoldenShape:
    version: str
    size: int
    columns: list[str]

    @classmethod
    def of(cls, golden: GoldenSet) -> "GoldenShape":
        return cls(golden.version, len(golden.items), golden.columns)


def stored_shape(connection: sa.Connection, version: str) -> GoldenShape | None:
    row = connection.execute(golden_sets.select().where(golden_sets.c.version == version)).first()
    return GoldenShape(version, row.size, row.column_names) if row else None


def store_golden(connection: sa.Connection, golden: GoldenSet, now: datetime) -> None:
    """The caller holds the settings lock."""
    if stored_shape(connection, golden.version):
        return
    version, keys, items = golden.version, golden.keys, golden.items
    values = {"version": version, "size": len(items), "column_names": golden.columns, "created_at": now}
    connection.execute(golden_sets.insert().values(values))
    in_key_order = sorted(range(len(keys)), key=keys.__getitem__)  # The order in which runs read them.
    for start in range(0, len(keys), _ROWS_AT_ONCE):
        part = in_key_order[start : start + _ROWS_AT_ONCE]
        rows = [{"version": version, "item": keys[n], "position": n, "body": items[n].filled()} for n in part]
        connection.execute(golden_items.insert(), rows)


def stored_items(connection: sa.Connection, version: str) -> Iterator[tuple[str, Item]]:
    """Each item with its key, in the order of the file."""
    query = sa.select(golden_items.c.item, golden_items.c.body).where(golden_items.c.version == version)
    with connection.execute(query.order_by(golden_items.c.position).execution_options(yield_per=1000)) as rows:
        for key, body in rows:
            yield key, Item(**body)

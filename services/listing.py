"""One page of a list, in the form that every list has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ..models.errors import BadInput
from ..models.text import suggestion

Row = sa.Row[*tuple[Any, ...]]
Page = dict[str, Any]


@dataclass(frozen=True)
class Paging:
    page: int = 1
    page_size: int = 20
    search: str = ""
    sort: str = ""
    """A field's name, with a minus before it for descending. By default, newest first."""

    def of(self, items: Sequence[Any]) -> Page:
        """Of a list that is in memory already."""
        start = (self.page - 1) * self.page_size
        return {"items": items[start : start + self.page_size], "total": len(items), "hidden": 0}


def no_rows() -> Page:
    return {"items": [], "total": 0, "hidden": 0}


def stamp(moment: datetime | None) -> str | None:
    return moment and moment.isoformat(timespec="milliseconds")


def fields_of(row: Row, *names: str) -> dict[str, Any]:
    cells = row._mapping
    return {name: stamp(cell) if type(cell := cells[name]) is datetime else cell for name in names or row._fields}


def equal_to(table: sa.Table, **values: Any) -> list[sa.ColumnElement[bool]]:
    """The filters that were given."""
    return [table.c[name] == value for name, value in values.items() if value is not None]


@dataclass(frozen=True)
class Listing:
    query: sa.Select[*tuple[Any, ...]]
    order: Sequence[sa.ColumnElement[Any]]
    searched: Sequence[str]
    sorts: Sequence[str]
    present: Callable[[Row], Mapping[str, Any]] = fields_of

    def page(
        self,
        connection: sa.Connection,
        paging: Paging,
        filters: Sequence[sa.ColumnElement[bool]] = (),
        visible: sa.ColumnElement[bool] | None = None,
    ) -> Page:
        """`hidden` counts the rows that the actor may not see. It ignores filters, which would spell them out."""
        visible = sa.true() if visible is None else visible
        query = self.found(paging.search).where(visible, *filters)
        ordered = query.order_by(*self._first_order(paging.sort), *self.order)
        rows = connection.execute(ordered.limit(paging.page_size).offset((paging.page - 1) * paging.page_size))
        items = [self.present(row) for row in rows]
        hidden = 0 if visible is sa.true() else _count(connection, self.query.where(~visible))
        return {"items": items, "total": _count(connection, query), "hidden": hidden}

    def found(self, search: str) -> sa.Select[*tuple[Any, ...]]:
        if not (text := search.strip()):
            return self.query
        columns = self.query.selected_columns
        return self.query.where(sa.or_(*(columns[name].icontains(text, autoescape=True) for name in self.searched)))

    def _first_order(self, sort: str) -> list[sa.ColumnElement[Any]]:
        if not sort:
            return []
        if (name := sort.removeprefix("-")) not in self.sorts:
            raise BadInput(f"This list cannot be sorted by '{name}'. {suggestion(name, self.sorts)}")
        column = self.query.selected_columns[name]
        return [(column.desc() if sort.startswith("-") else column.asc()).nulls_last()]


def _count(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> int:
    return connection.scalar(query.with_only_columns(sa.func.count(), maintain_column_froms=True)) or 0

"""Copying a whole database. Rows go across as their drivers give them, which is several times quicker."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from ..models.columns import Moment, metadata

_ROWS_AT_ONCE = 2000
_AS_SQLITE_HAS_IT = "YYYY-MM-DD HH24:MI:SS.US"


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


def _parts(source: sa.Connection, table: sa.Table) -> Iterator[Sequence[Any]]:
    def raw(column: sa.Column[Any]) -> Any:
        as_text = isinstance(column.type, Moment) and source.dialect.name == "postgresql"
        return sa.func.to_char(column, _AS_SQLITE_HAS_IT) if as_text else sa.type_coerce(column, sa.types.NullType())

    query = sa.select(*map(raw, table.c)).order_by(*table.primary_key)
    with source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as result:
        yield from result.partitions()


def copy_from_postgresql(source: sa.Connection, empty_sqlite: sa.Connection) -> None:
    """As it is at one moment."""
    source.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    empty_sqlite.exec_driver_sql("PRAGMA defer_foreign_keys = ON")  # A run's baseline can be a later one.
    for table in metadata.sorted_tables:
        insert = str(table.insert().compile(empty_sqlite))
        for part in _parts(source, table):
            empty_sqlite.exec_driver_sql(insert, list(map(tuple, part)))


def copy_to_postgresql(sqlite: sa.Connection, destination: sa.Connection) -> None:
    """It replaces what is there, in the caller's transaction."""
    import psycopg

    metadata.drop_all(destination)
    metadata.create_all(destination)
    for table in metadata.sorted_tables:
        statement = f"COPY {destination.dialect.identifier_preparer.format_table(table)} FROM STDIN"
        try:
            with _driver(destination).cursor() as cursor, cursor.copy(statement) as copy:
                for row in (row for part in _parts(sqlite, table) for row in part):
                    copy.write_row(tuple(row))
        except psycopg.Error as error:
            raise OperationalError(statement, None, error) from None
        if table.autoincrement_column is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, "id")
            destination.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))


def copy_pages(sqlite: sa.Connection, other_sqlite: sa.Connection) -> None:
    """It replaces what is there, in one transaction."""
    try:
        _driver(sqlite).backup(_driver(other_sqlite))
    except sqlite3.Error as error:
        raise OperationalError("backup", None, error) from None

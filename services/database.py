"""Opening SQLite or PostgreSQL, and the few statements that differ between them."""

import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import event
from sqlalchemy.exc import ArgumentError

from ..models import tables
from ..models.errors import BadInput, Refused

BUSY_SECONDS = 30
MIGRATIONS = Path(tables.__file__).parent / "migrations"

_revisions = sa.Table("alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def open_database(address: str | sa.URL) -> sa.Engine:
    engine = create_engine(address)
    with engine.connect() as connection:
        current = stored_revision(connection) == tables.REVISION
    if not current:
        with write_transaction(engine) as connection:
            lock(connection, "schema")
            _bring_up_to_date(connection)
    return engine


def create_engine(address: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        options = {"connect_args": {"client_encoding": "utf8"}, "max_overflow": 25}
        return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, **options)
    if not url or url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise BadInput("QUALGATE_DATABASE_URL must look like postgresql://user:password@host/database")
    engine = sa.create_engine(url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": BUSY_SECONDS})
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver would begin too late: see `write_transaction`.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # Or an erased trace would stay in the file's free pages.
    # Changing the journal mode does not wait for a lock, as other statements do.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


@contextmanager
def write_transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    """On SQLite it takes the write lock first, so that what it reads still holds when it writes."""
    with engine.begin() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def lock(connection: sa.Connection, name: str) -> None:
    """Wait for others who hold this name, and hold it to the end of the transaction. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(f"qualgate {name}".encode()))))


def insert_into(connection: sa.Connection, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def insert_new(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows that are not there yet."""
    if rows:
        connection.execute(insert_into(connection, table).on_conflict_do_nothing(), rows)


def upsert(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        insert = insert_into(connection, table)
        changes = {name: insert.excluded[name] for name in rows[0] if not table.c[name].primary_key}
        connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)


def stored_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_revisions.name):
        return None
    return connection.scalar(sa.select(_revisions.c.version_num))


def _bring_up_to_date(connection: sa.Connection) -> None:
    """A new database is made straight from the tables, which spares every fresh CI job the import of Alembic."""
    revision = stored_revision(connection)
    if revision is None:
        if taken := sorted(set(sa.inspect(connection).get_table_names()) & tables.metadata.tables.keys()):
            raise Refused(f"The database already has another program's table '{taken[0]}'. Give Qualgate its own.")
        tables.metadata.create_all(connection, checkfirst=False)
        _revisions.create(connection, checkfirst=True)
        connection.execute(_revisions.insert().values(version_num=tables.REVISION))
    elif revision != tables.REVISION:
        migrate(connection)


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError as error:
        raise Refused(f"The database was made by a newer Qualgate, or by another program ({error}).") from None

"""The whole database as one SQLite file, whichever database it came from, and back again."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DatabaseError

from ..models import tables
from ..models.columns import Json, Prose
from ..models.errors import BadInput, NotFound, Refused
from ..models.results import UNFINISHED
from ..models.tables import runs
from .audit import audit, audit_export
from .database import create_engine, open_database, stored_revision, write_transaction
from .leases import SERVE, live_lease
from .ownership import back_in_queue
from .site import Site

_ROWS_AT_ONCE = 2000


def back_up(site: Site, target: Path) -> dict[str, int]:
    """As it is at one moment, while others go on writing. Returns the rows of each table."""
    if site.is_new:
        raise NotFound(f"Nothing is stored in {site.home}.")
    if target.exists():
        raise Refused(f"{target} already exists. Name another file.")
    if not target.parent.is_dir():
        raise BadInput(f"There is no folder {target.parent}.")
    audit_export(site, "backup")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".qualgate-backup-") as folder:
        partial = Path(folder) / "backup.db"
        with _opened(partial) as copy:
            with _snapshot(site.engine) as source, write_transaction(copy) as destination:
                counts = _copy(source, destination)
            with copy.connect() as connection:
                connection.exec_driver_sql(
                    "PRAGMA journal_mode = DELETE"
                )  # One file, which opens from a read-only disk.
        partial.chmod(0o600)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    return counts


def restore(site: Site, file: Path, replace: bool = False) -> tuple[dict[str, int], Path | None]:
    """All or nothing. Returns the rows of each table, and where the data that it replaced was saved."""
    if not file.is_file():
        raise BadInput(f"{file}: there is no such file")
    with tempfile.TemporaryDirectory(prefix="qualgate-restore-") as folder:
        scratch = Path(shutil.copyfile(file, Path(folder) / "backup.db"))  # Opening may migrate it.
        _require_sound(scratch, file)
        with _opened(scratch) as backup, backup.connect() as source:
            saved = _make_room(site, replace)
            with site.writing() as connection:
                tables.metadata.drop_all(connection)
                tables.metadata.create_all(connection)
                counts = _copy(source, connection)
                connection.execute(runs.update().where(runs.c.state.in_(UNFINISHED)).values(back_in_queue(site)))
                audit(site, connection, "restored", "backup", after={"file": file.name, "runs": counts["runs"]})
    return counts, saved


def _require_sound(scratch: Path, file: Path) -> None:
    engine = create_engine(sa.URL.create("sqlite", database=str(scratch)))
    try:
        with engine.connect() as connection:
            ours = stored_revision(connection) and sa.inspect(connection).has_table(runs.name)
            cause = (
                connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() if ours else "it holds no runs table"
            )
    except (DatabaseError, sqlite3.Error) as error:
        cause = str(getattr(error, "orig", error))
    finally:
        engine.dispose()
    if cause != "ok":
        raise BadInput(f"{file}: is not a whole Qualgate backup: {cause}")


def _make_room(site: Site, replace: bool) -> Path | None:
    with site.reading() as connection:
        if live_lease(site, connection, SERVE):
            raise Refused("`qualgate serve` is running on this database. Stop it first.")
        if not connection.execute(tables.audit_log.select().limit(1)).first():
            return None
    if not replace:
        raise Refused("The database is not empty. With --replace, it is backed up and then replaced.")
    saved = site.make_home() / f"before-restore-{site.now():%Y%m%d-%H%M%S-%f}.db"
    back_up(site, saved)
    return saved


@contextmanager
def _opened(path: Path) -> Iterator[sa.Engine]:
    engine = open_database(sa.URL.create("sqlite", database=str(path)))
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.connect() as connection:
        sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield connection


def _copy(source: sa.Connection, destination: sa.Connection) -> dict[str, int]:
    counts = {}
    for table in tables.metadata.sorted_tables:
        if table is not tables.leases:
            counts[table.name] = _copy_table(source, destination, table)
    return counts


def _copy_table(source: sa.Connection, destination: sa.Connection, table: sa.Table) -> int:
    # Text goes across as it is, without being parsed and written again.
    plain = sa.table(
        table.name, *(sa.column(c.name, sa.Text if isinstance(c.type, Json | Prose) else c.type) for c in table.c)
    )
    query = plain.select().order_by(*(plain.c[column.name] for column in table.primary_key))
    count, ahead = 0, []
    with source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)) as result:
        for part in result.mappings().partitions():
            rows: list[dict[str, Any]] = [dict(row) for row in part]
            for row in rows if table is runs else ():
                if (row["baseline_id"] or 0) > row["id"]:  # A rescore that ended first is not there yet.
                    ahead.append(runs.update().where(runs.c.id == row["id"]).values(baseline_id=row["baseline_id"]))
                    row["baseline_id"] = None
            destination.execute(plain.insert(), rows)
            count += len(rows)
    for update in ahead:
        destination.execute(update)
    if count and table.autoincrement_column is not None and destination.dialect.name == "postgresql":
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        destination.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    return count

"""The whole database as one SQLite file, whichever database it came from, and back again."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import DatabaseError

from ..models import tables
from ..models.errors import BadInput, NotFound, Refused
from ..models.results import UNFINISHED
from ..models.tables import runs
from .audit import audit, audit_export
from .copying import copy_from_postgresql, copy_pages, copy_to_postgresql
from .database import create_engine, open_database, stored_revision, write_transaction
from .leases import SERVE, live_lease
from .ownership import back_in_queue
from .site import Site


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
        if _is_sqlite(site):
            with site.reading() as source:
                source.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        with _opened(partial) as engine, engine.begin() as copy:
            copy.exec_driver_sql("PRAGMA journal_mode = DELETE")  # One file, which opens from a read-only disk.
            copy.exec_driver_sql("BEGIN")
            if not _is_sqlite(site):
                with site.reading() as source:
                    copy_from_postgresql(source, copy)
            counts = _count_rows(copy)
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
        with _opened(scratch) as backup:
            with write_transaction(backup) as source:
                counts = _count_rows(source)
                source.execute(tables.leases.delete())
                source.execute(runs.update().where(runs.c.state.in_(UNFINISHED)).values(back_in_queue(site)))
                audit(site, source, "restored", "backup", after={"file": file.name, "runs": counts["runs"]})
            saved = _make_room(site, replace)
            with backup.connect() as source, site.engine.begin() as destination:
                (copy_pages if _is_sqlite(site) else copy_to_postgresql)(source, destination)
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


def _is_sqlite(site: Site) -> bool:
    return site.engine.dialect.name == "sqlite"


def _count_rows(connection: sa.Connection) -> dict[str, int]:
    count = sa.select(sa.func.count())
    kept = (table for table in tables.metadata.sorted_tables if table is not tables.leases)
    return {table.name: connection.scalar(count.select_from(table)) or 0 for table in kept}

import os
import sqlite3

import pytest
import sqlalchemy as sa
from qualgate.models.tables import metadata
from qualgate.services import backups
from qualgate.services.leases import SERVE, take_lease, this_process
from support.timeline import Timeline


def contents(site):
    with site.reading() as connection:
        tables = (table for table in metadata.sorted_tables if table.name != "audit_log")
        return {table.name: connection.execute(table.select().order_by(*table.primary_key)).all() for table in tables}


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_of_either_database_restores_whole_into_either(project, postgres, target, tmp_path):
    line = Timeline(project)
    line.services.hook_status = 503
    line.run(0), line.run(10), line.run(rescore_of=1), line.deploy("r1", status="failure")
    project.sql("UPDATE runs SET baseline_id = 3 WHERE id = 2")
    project.command("token", "create", "ci", "--role", "ingest")
    assert project.command("backup", "saved.db").code == 0
    before = contents(line.site)
    new = f"sqlite:///{tmp_path}/new.db" if target == "sqlite" else postgres.new_database(f"restored_{id(line)}")
    os.environ["QUALGATE_DATABASE_URL"] = new
    assert "Restored 3 runs" in project.command("restore", "saved.db").out
    assert (contents(project.site), (tmp_path / "saved.db").stat().st_mode & 0o077) == (before, 0)
    line.services.wrong, line.services.hook_status = (), 200
    assert (project.run().json["id"], line.told) == (4, ["opened", "resolved"])
    with pytest.raises(sa.exc.DatabaseError, match="append-only"):
        project.sql("DELETE FROM audit_log")


def test_nothing_is_overwritten_unasked(project, tmp_path):
    project.run(), project.command("backup", "one.db"), project.run()
    assert [project.command(command, "one.db").code for command in ("backup", "restore")] == [2, 2]
    assert (project.command("restore", "one.db", "--replace").code, project.stored("runs")) == (0, 1)
    [saved] = (tmp_path / ".qualgate").glob("before-restore-*.db")
    assert sqlite3.connect(saved).execute("SELECT count(*) FROM runs").fetchone() == (2,)
    take_lease(project.site, SERVE, this_process())
    assert "Stop it first" in project.command("restore", "one.db", "--replace").err


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda _: b"", lambda _: b"question,answer\n" * 99]
)
def test_a_damaged_backup_is_refused_and_changes_nothing(local, tmp_path, damage):
    local.run(), local.command("backup", "one.db")
    (tmp_path / "bad.db").write_bytes(damage((tmp_path / "one.db").read_bytes()))
    result = local.command("restore", "bad.db", "--replace")
    assert (result.code, "not a whole Qualgate backup" in result.err, local.stored("runs")) == (2, True, 1)


def test_a_restore_that_fails_half_way_changes_nothing(project, tmp_path, monkeypatch):
    project.run(), project.command("backup", "big.db"), project.run()
    with sqlite3.connect(tmp_path / "big.db") as backup:
        backup.execute("UPDATE scores SET calls = printf('%.50000c', 'x')")  # Large, and no integer.
    before, copy_pages = contents(project.site), backups.copy_pages

    def onto_a_full_disk(source, destination):
        destination.exec_driver_sql("PRAGMA max_page_count = 1")  # No more than it has.
        copy_pages(source, destination)

    monkeypatch.setattr(backups, "copy_pages", onto_a_full_disk)
    failed = project.command("restore", "big.db", "--replace")
    assert (failed.code, "The database failed" in failed.err, contents(project.site)) == (3, True, before)

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from qualgate.models import tables
from qualgate.models.errors import Refused
from qualgate.services.database import create_engine, migrate, open_database, write_transaction
from qualgate.services.project import load_project
from qualgate.services.queueing import Request, queue_run


@pytest.fixture
def address(database_url, tmp_path):
    return database_url or f"sqlite:///{tmp_path}/test.db"


def test_the_migrations_make_the_same_tables_as_a_new_database_gets(address):
    with write_transaction(create_engine(address)) as connection:
        migrate(connection)
        context = MigrationContext.configure(connection)
        assert (compare_metadata(context, tables.metadata), context.get_current_revision()) == ([], tables.REVISION)


def test_many_processes_may_open_a_new_database_at_once(address):
    with ThreadPoolExecutor(6) as pool:
        engines = list(pool.map(open_database, [address] * 6))
    with engines[0].connect() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [(tables.REVISION,)]


def test_a_database_from_a_newer_version_is_left_alone(address):
    with write_transaction(open_database(address)) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refused, match="newer Qualgate"):
        open_database(address)


def test_requests_that_race_make_one_run(project):
    project.save()
    loaded = load_project(project.site.config)
    with ThreadPoolExecutor(6) as pool:
        tickets = list(pool.map(lambda _: queue_run(project.site, Request("shop-core"), loaded), range(6)))
    assert ({ticket.run_id for ticket in tickets}, project.stored("runs")) == ({1}, 1)

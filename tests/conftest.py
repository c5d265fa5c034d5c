import itertools
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.api import api_around
from support.fakes import Services, serve_in_thread
from support.postgres import throwaway_postgres
from support.project import Project
from support.timeline import Timeline

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

_databases = itertools.count()


@pytest.fixture(autouse=True)
def clean_environment():
    """No test may reach a real database, Prefect server or proxy, or leave a variable behind."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("QUALGATE_", "PREFECT_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["DO_NOT_TRACK"] = "1"
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def postgres():
    with throwaway_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None stands for the default, SQLite in the state folder."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database(f"test_{next(_databases)}")


@pytest.fixture
def services():
    fake = Services()
    with serve_in_thread(fake):
        yield fake


@pytest.fixture
def local(tmp_path, services, capsys, monkeypatch):
    """A project on SQLite, for what does not depend on the database."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, services, capsys)


@pytest.fixture
def project(local, database_url):
    """A project on each database in turn."""
    if database_url:
        os.environ["QUALGATE_DATABASE_URL"] = database_url
    return local


@pytest.fixture
def line(local):
    """A timeline on SQLite."""
    return Timeline(local)


@pytest.fixture
def each_line(project):
    """A timeline on each database in turn."""
    return Timeline(project)


@pytest.fixture
def api(line):
    with api_around(line) as api:
        yield api


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder

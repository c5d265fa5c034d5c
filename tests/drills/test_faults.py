"""Whole runs against services that fail, refuse or slow down, and on a disk that fills. `make drill` runs them."""

import asyncio
import random
import resource
import sqlite3
import subprocess

import pytest
from support.fakes import completion, error
from support.project import QUALGATE, ended

pytestmark = pytest.mark.drill


@pytest.fixture
def local(local):
    del local.workflow["retries"], local.judge["retries"]
    local.golden(range(1000))
    return local


def wrap(services, name, around):
    handler = services.handlers[name]

    async def handle(call):
        return await around(call) or handler(call)

    services.handlers[name] = handle


def measured(local):
    return ended(local.start_run()).json["metrics"]["correct"]


@pytest.mark.parametrize("seed", range(3))
def test_5_percent_errors_and_unreadable_replies(local, services, seed):
    chance = random.Random(seed)

    async def fail(call):
        if chance.random() < 0.05:
            return error(503)
        return completion("It seems fine to me.") if "judge" in call.path and chance.random() < 0.05 else None

    wrap(services, "app", fail), wrap(services, "judge", fail)
    found = measured(local)
    assert (found["scored"] >= 998, found["mean"]) == (True, pytest.approx(0.9, abs=0.003))


@pytest.mark.parametrize("refuses", [True, False], ids=["refusing", "slowing down"])
def test_services_with_room_for_5_and_11(local, services, refuses):
    def limited(slots):
        async def serve(_):
            if refuses and slots.locked():
                return error(429, headers={"retry-after": "1"})
            async with slots:
                await asyncio.sleep(0.05)
            return None

        return serve

    wrap(services, "app", limited(asyncio.Semaphore(5))), wrap(services, "judge", limited(asyncio.Semaphore(11)))
    found = measured(local)
    assert (found["scored"], found["mean"]) == (1000, pytest.approx(0.9))
    assert max(services.count("app"), services.count("judge")) <= (1100 if refuses else 1000)


def test_a_full_disk_gives_a_clear_error_and_leaves_the_database_whole(local, services):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    assert local.run().code == 0
    answer = services.handlers["app"]
    services.handlers["app"] = lambda call: answer(call) | {"contexts": ["x" * 20_000]}
    full = subprocess.run(
        [*QUALGATE, "run", "shop-core"], preexec_fn=limit, capture_output=True, text=True, timeout=120
    )
    assert (full.returncode, "disk" in full.stdout + full.stderr, "Traceback" in full.stderr) == (3, True, False), (
        full.stderr
    )
    assert sqlite3.connect(".qualgate/qualgate.db").execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert (local.show(1)["verdict"], local.run().json["metrics"]["correct"]["scored"]) == ("pass", 1000)

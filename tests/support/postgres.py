"""A PostgreSQL server that lasts for one test session, on a Unix socket in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from .needs import missing


@dataclass
class Postgres:
    socket_folder: str
    start: Callable[[], None]

    @property
    def pid(self):
        return int(Path(self.socket_folder, "data/postmaster.pid").read_text().split()[0])

    def new_database(self, name):
        with psycopg.connect(host=self.socket_folder, user="test", dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://test@/{name}?host={self.socket_folder}"


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if found := debian[-1] if debian else shutil.which("initdb"):
        return Path(found).resolve().parent
    return missing("PostgreSQL")


@contextmanager
def throwaway_postgres():
    programs = _programs()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="qualgate-pg-", dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, capture_output=True, user=user, cwd=folder)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -c listen_addresses='' -c fsync=off -c max_connections=400"

        def start():
            for lock in (*Path(folder).glob("data/postmaster.pid"), *Path(folder).glob(".s.PGSQL.*.lock")):
                lock.unlink()  # Of one that was killed, and that nothing may have reaped yet.
            run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)

        start()
        try:
            yield Postgres(folder, start)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")

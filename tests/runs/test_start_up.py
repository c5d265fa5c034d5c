import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["--help", "runs list"])
def test_quick_commands_import_nothing_heavy(line, command):
    line.run(0)
    traced = [sys.executable, "-X", "importtime", "-m", "qualgate.cli", *command.split()]
    log = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in log.splitlines()}
    assert ("typer" in imported, imported & {"prefect", "scipy", "numpy", "pandas", "fastapi"}) == (True, set())

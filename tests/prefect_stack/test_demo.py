import os
import re
import sqlite3

from support.project import ended


def test_the_demo_catches_the_bad_change_in_flow_runs_and_leaves_real_settings_alone(local):
    os.environ |= {
        "QUALGATE_DATABASE_URL": "postgresql://127.0.0.1:1/real",
        "PREFECT_API_URL": "http://127.0.0.1:1/api",
    }
    result = ended(local.start("demo"))
    assert (result.code, result.err) == (0, "")
    assert re.findall(r"Run \d of help-centre: (\w+)", result.out) == ["pass", "degraded", "pass"]
    assert re.findall(r"webhook gets `(\w+)`", result.out) == ["firing", "resolved"]
    assert "4 completed, 0 pending, 0 failed, 1 skipped" in result.out
    prefect = sqlite3.connect(local.folder / "qualgate-demo/.qualgate/prefect/prefect.db")
    flow_runs = prefect.execute(
        "SELECT name, state_name FROM flow_run WHERE name LIKE 'help%' ORDER BY name"
    ).fetchall()
    assert flow_runs == [(f"help-centre run {n}", "Completed") for n in ("1: pass", "2: degraded", "3: pass")]


def test_the_demo_does_not_write_into_a_folder_of_the_users(local):
    before = (local.folder / "golden.csv").read_text()
    assert local.command("demo", "--folder", ".").code == 2
    assert (local.folder / "golden.csv").read_text() == before

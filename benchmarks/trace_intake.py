"""Times trace intake and scoring through `qualgate serve`, and the statistics on a table of a given size."""

import argparse
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from golden_run import ENVIRONMENT, QUALGATE, admin_client, free_port, running, services_command

# Each copy is a week older than the last, so the default view keeps its rows while the table grows.
_COLUMNS = (
    "workflow, span_id, rule, name, direction, status, value, model, input_tokens, output_tokens, provisional, tries"
)
_COPY = f"""INSERT INTO trace_scores (trace_id, slot, created_at, {_COLUMNS})
SELECT trace_id || :n, slot - :n * 768, datetime(created_at, (-8 * :n) || ' days'), {_COLUMNS}
FROM trace_scores WHERE id <= :size"""
_TEXTS = """INSERT INTO score_texts (score_id, inputs, detail)
SELECT id, '{}', 'Compared.' FROM trace_scores WHERE id > (SELECT max(score_id) FROM score_texts)"""


def seconds_of(api: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    with api.stream("GET", path) as reply:
        for _ in reply.raise_for_status().iter_raw():
            pass
    return time.perf_counter() - began


def times_in(said: str) -> list[float]:
    """When the sender began, and how long it took."""
    return list(map(float, re.findall(r"(?:started_at|acknowledged_in)=([\d.]+)", said)))


def intake_and_scoring(api: httpx.Client, send: list[str], count: int) -> None:
    began, seconds = times_in(subprocess.check_output(send, env=ENVIRONMENT, text=True))
    print(f"intake: {3 * count / seconds:,.0f} spans a second")
    while (found := api.get("/api/scores/summary").json())["completed"] < count:
        time.sleep(0.5)
    took = time.time() - began
    print(f"first span to last score: {took:.1f} s, {count / took:,.0f} scores a second, mean {found['mean']:.4f}")


def statistics(api: httpx.Client, database: Path, count: int) -> None:
    copies = 1
    for times in (1, 10, 100):
        with sqlite3.connect(database, timeout=60) as connection:
            connection.executemany(_COPY, ({"n": n, "size": count} for n in range(copies, times)))
            connection.execute(_TEXTS)
        copies, whole = times, api.get("/api/scores/summary?workflow=shop&period=all").json()
        paths = ("summary?workflow=shop", "summary?workflow=shop&period=all", "export?workflow=shop&period=all")
        timings = (
            f"{name} {seconds_of(api, f'/api/scores/{path}'):.2f} s"
            for name, path in zip(("7 days", "all", "export"), paths, strict=True)
        )
        print(f"{whole['completed']:,} scores, mean {whole['mean']:.4f}:", *timings, sep="  ", end="  ")
        serve = next(
            child for child in psutil.Process().children() if "serve" in child.cmdline()[2:3] and child.children()
        )
        print(f"serve holds {serve.memory_info().rss / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lab", type=Path, required=True, help="a folder with stub.py and traces.py")
    parser.add_argument("--traces", type=int, default=10_000)
    parser.add_argument("--statistics", action="store_true", help="also at 10 and 100 times as many scores")
    options, stub, port = parser.parse_args(), free_port(), free_port()
    judge = {"base_url": f"http://127.0.0.1:{stub}/v1", "model": "stub"}
    rule = {"workflow": "shop", "evaluator": "helpfulness"}
    with (
        tempfile.TemporaryDirectory() as name,
        running(services_command(options.lab, stub, False), f"http://127.0.0.1:{stub}/stats"),
    ):
        settings = {"workflows": {"shop": {}}, "judges": {"main": judge}, "rules": {"helpful": rule}}
        (folder := Path(name)).joinpath("qualgate.yaml").write_text(json.dumps(settings))
        api = admin_client(folder, port)
        token = api.headers["authorization"].removeprefix("Bearer ")
        with running([*QUALGATE, "serve", f"--port={port}"], f"{api.base_url}/readyz", folder):
            time.sleep(3)
            send = [
                sys.executable,
                str(options.lab / "traces.py"),
                str(options.traces),
                f"--port={port}",
                f"--token={token}",
            ]
            intake_and_scoring(api, send, options.traces)
            if options.statistics:
                statistics(api, folder / ".qualgate/qualgate.db", options.traces)


if __name__ == "__main__":
    main()

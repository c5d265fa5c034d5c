"""Times the pages, endpoints and commands of interfaces.txt, on a small site or a large one."""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import Template

import httpx
import sqlalchemy as sa
from golden_run import ENVIRONMENT, QUALGATE, admin_client, free_port, running, services_command
from large_site import SIZES, Size, copy_rows, make_runs, send_traces, write_project

TRACES = 100
LINES = [line for line in Path(__file__).with_suffix(".txt").read_text().splitlines() if line[:1] not in ("", "#")]


def timed(line: str, work: Callable[[], str | None], rounds: int) -> bool:
    """The median; or the one time of what takes over five seconds. `work` returns the cause of a failure."""
    times, failure = [], None
    while len(times) < rounds and sum(times[:1]) < 5:
        began = time.perf_counter()
        failure = work()
        times.append(time.perf_counter() - began)
    print(f"  failed     {line}: {failure}" if failure else f"{1000 * statistics.median(times):8,.0f} ms  {line[:100]}")
    return not failure


def request(api: httpx.Client, folder: Path, values: dict[str, str], line: str) -> str | None:
    method, path, body, *_ = [*(f"GET {line}" if line[0] == "/" else line).split(" ", 2), ""]
    path, body = (Template(each).substitute(values) for each in (path, body))
    content = (folder / body[1:]).read_bytes() if body[:1] == "@" else body
    kind = "application/cloudevents+json" if "specversion" in body else "application/json"
    with api.stream(method, path, content=content, headers={"content-type": kind}, timeout=600) as reply:
        if not reply.is_success:
            return f"{reply.status_code} {reply.read().decode()[:200]}"
        if method == "POST" and reply.read() and "id" in reply.json():
            values["id"] = reply.json()["id"]
        for _ in reply.iter_bytes():
            pass
    return None


def command(folder: Path, values: dict[str, str], line: str) -> str | None:
    """Exit code 1 is the verdict `degraded`."""
    words = [*QUALGATE, *Template(line).substitute(values).split()[1:]]
    ended = subprocess.run(words, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return ended.stderr.decode()[-200:] if ended.returncode > 1 else None


def fill(api: httpx.Client, folder: Path, size: Size, database: str | None) -> dict[str, str]:
    """Returns what the lines refer to."""
    send_traces(api, TRACES)
    while api.get("/api/scores/summary").json()["completed"] < TRACES * size.rules:
        time.sleep(0.5)
    url = (database or f"sqlite:///{folder}/.qualgate/qualgate.db").replace("postgresql:", "postgresql+psycopg:")
    copy_rows(sa.create_engine(url), size)
    sample = api.get("/api/labels/export?subject=metrics/core/m0&run=2&sample=200").content.decode("utf-8-sig")
    ids = [row["id"] for row in csv.DictReader(sample.splitlines())]
    rows = (f"{each},{'good' if number % 5 else 'bad'}\n" for number, each in enumerate(ids))
    (folder / "labels.csv").write_text("id,label\n" + "".join(rows))
    time.sleep(5)
    trace = api.get("/api/workflows/w0/traces").json()["items"][0]["trace_id"]
    return {"trace": trace, "label": ids[0], "version": api.get("/api/suites/core").json()["golden_versions"]["m0"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--database", help="the URL of an empty PostgreSQL database")
    options, stub, port = parser.parse_args(), free_port(), free_port()
    size, url = SIZES[options.size], f"http://127.0.0.1:{stub}"
    ENVIRONMENT["QUALGATE_DATABASE_URL"] = options.database or ""
    commands = [line for line in LINES if line.startswith("qualgate ")]
    with tempfile.TemporaryDirectory() as name, running(services_command(None, stub, False), f"{url}/stats"):
        write_project(folder := Path(name), size, url)
        make_runs(folder, ENVIRONMENT)
        api = admin_client(folder, port)
        with running([*QUALGATE, "serve", f"--port={port}"], f"{api.base_url}/readyz", folder):
            values = fill(api, folder, size, options.database) | {"url": url}
            worked = [
                timed(line, partial(request, api, folder, values, line), 3 if line[0] == "/" else 1)
                for line in LINES
                if line not in commands
            ]
        repeatable = commands[: commands.index("qualgate resume")]
        worked += [
            timed(line, partial(command, folder, values, line), 1 + 2 * (line in repeatable)) for line in commands
        ]
    sys.exit(not all(worked))


if __name__ == "__main__":
    main()

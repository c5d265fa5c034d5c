"""Times the console's pages, the API's reads and the commands, on a small site or a large one."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from golden_run import ENVIRONMENT, QUALGATE, admin_client, free_port, running, services_command
from large_site import SIZES, copy_rows, make_runs, send_traces, write_project

TRACES = 100
PAGES = """
/ /workflows/w0 /workflows/w1 /workflows/w0/settings /workflows/w0/requests /workflows/w0/requests?sort=score
/workflows/w0/requests/{trace} /rules/r0 /runs /runs/2 /runs/2?page=4&search=value /skips /compare?a=1&b=2 /suites
/suites/core /suites/core/runs /suites/core/golden /suites/core/metric?metric=m0 /evaluators /evaluators/helpfulness
/scores /scores?period=all /scores?period=all&sort=score&type=r1 /scores?period=all&search=u7 /inbox /alerts /alerts/1
/labels?subject=rules/r0 /calibration?subject=metrics/core/m0 /promote?trace=w0/{trace} /setup /settings/workflows
/settings/judges /settings/people /settings/tokens /settings/audit
/api/runs /api/runs/2/details /api/runs/2/results /api/runs/2/report /api/policies /api/policies/p0/estimate
/api/scores/summary /api/scores /api/workflows/w0/rules /api/workflows/w0/filter-values /api/export /metrics
""".split()  # noqa: SIM905
COMMANDS = (
    *("--help", "runs list", "runs show 2", "runs export 2", "compare 1 2", "alerts list", "policies list", "apply"),
    *("check --offline", "run p0 --dry-run", "scores summary", "traces list w0", "rules preview r0"),
    "calibrate metrics/core/m0",
)


def median_of(work: Callable[[], object]) -> float:
    """Of three; or the one time of what takes over five seconds."""
    times: list[float] = []
    while len(times) < 3 and sum(times[:1]) < 5:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--database", help="the URL of an empty PostgreSQL database")
    parser.add_argument("--keep", type=Path, help="build the site in this folder, or use the one that is there")
    parser.add_argument("--only", default="", help="only what holds this text")
    options, stub, port = parser.parse_args(), free_port(), free_port()
    size, environment = SIZES[options.size], ENVIRONMENT
    environment["QUALGATE_DATABASE_URL"] = options.database or ""
    with (
        nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as name,
        running(services_command(None, stub, False), f"http://127.0.0.1:{stub}/stats"),
    ):
        (folder := Path(name)).mkdir(parents=True, exist_ok=True)
        if is_new := not (folder / "qualgate.yaml").exists():
            write_project(folder, size, f"http://127.0.0.1:{stub}")
            make_runs(folder, environment)
        api = admin_client(folder, port)
        with running([*QUALGATE, "serve", f"--port={port}"], f"{api.base_url}/readyz", folder):
            if is_new:
                send_traces(api, TRACES)
                while api.get("/api/scores/summary").json()["completed"] < TRACES * size.rules:
                    time.sleep(0.5)
                url = (options.database or f"sqlite:///{folder}/.qualgate/qualgate.db").replace(
                    "postgresql:", "postgresql+psycopg:"
                )
                copy_rows(sa.create_engine(url), size)
            time.sleep(5)
            trace = api.get("/api/workflows/w0/traces").json()["items"][0]["trace_id"]
            for path in (path for path in PAGES if options.only in path):
                seconds = median_of(lambda path=path: api.get(path.format(trace=trace)).raise_for_status())
                print(f"{1000 * seconds:8,.0f} ms  {path}", flush=True)
        for command in (command for command in COMMANDS if options.only in command):
            ended = partial(
                subprocess.run,
                [*QUALGATE, *command.split()],
                cwd=folder,
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            print(f"{1000 * median_of(ended):8,.0f} ms  qualgate {command}", flush=True)


if __name__ == "__main__":
    main()

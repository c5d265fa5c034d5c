"""Times whole commands on one workflow call and one judge call per item, caches off, and checks their results."""

import argparse
import json
import os
import platform
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

TRUE_MEAN = 0.9
QUALGATE = [str(Path(sys.executable).parent / "qualgate")]
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("QUALGATE_", "PREFECT_"))},
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_CONFIG_DIR": ".promptfoo",
    "no_proxy": "127.0.0.1",
}


@dataclass(frozen=True)
class Work:
    items: int
    at_once: int  # 0 leaves each tool its default.
    url: str


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command: list[str], ready_url: str, folder: Path | None = None) -> Iterator[None]:
    with (
        tempfile.TemporaryFile("w+") as said,
        subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=said) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(ready_url, timeout=120, trust_env=False).is_success:
                        break
                time.sleep(0.1)
            else:
                said.seek(0)
                sys.exit(f"{' '.join(command)} did not start:\n{said.read()[-1000:]}")
            yield
        finally:
            process.terminate()


def timed(command: list[str], folder: Path, work: Work) -> Timing:
    """Standard output goes to the file `out`. The services' own counts show that every call was made."""
    before = httpx.get(f"{work.url}/stats", trust_env=False).json()
    with (folder / "out").open("w") as out:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=out, stderr=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - began
    after = httpx.get(f"{work.url}/stats", trust_env=False).json()
    calls = [after.get(name, 0) - before.get(name, 0) for name in ("app_ok", "judge_ok")]
    if calls != [work.items] * 2:
        sys.exit(f"{command[0]} made {calls} calls for {work.items} items")
    return Timing(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def require_true_mean(tool: str, mean: float) -> None:
    if abs(mean - TRUE_MEAN) > 1e-9:
        sys.exit(f"{tool} found a mean of {mean}, not {TRUE_MEAN}")


def time_qualgate(folder: Path, work: Work, served: bool = False) -> Timing:
    ceiling = {"concurrency": work.at_once} if work.at_once else {}
    settings = {
        "workflows": {
            "app": {"url": f"{work.url}/app", "request": {"question": "{{question}}"}, "answer": "$.answer"} | ceiling
        },
        "judges": {"main": {"base_url": f"{work.url}/v1", "model": "stub"} | ceiling},
        "suites": {
            "core": {"golden": "golden.csv", "metrics": {"correct": {"type": "judge", "evaluator": "correctness"}}}
        },
        "policies": {"bench": {"workflow": "app", "suite": "core", "criteria": [{"metric": "correct"}]}},
    }
    (folder / "qualgate.yaml").write_text(json.dumps(settings))
    port = free_port()
    serve = [*QUALGATE, "serve", "--port", str(port)]
    with running(serve, f"http://127.0.0.1:{port}/readyz", folder) if served else nullcontext():
        time.sleep(10 if served else 0)  # For the runner and the server's own loops to settle.
        timing = timed([*QUALGATE, "run", "bench", "--json", "--no-cache"], folder, work)
    result = json.loads((folder / "out").read_text())
    require_true_mean("qualgate", result["metrics"]["correct"]["mean"])
    if served != bool(result["flow_run_id"]):
        sys.exit("the run did not take the path that was to be timed")
    return timing


def time_promptfoo(program: str, folder: Path, work: Work) -> Timing:
    request = {"url": f"{work.url}/app", "method": "POST", "headers": {"Content-Type": "application/json"}}
    judge = {"id": "openai:chat:stub", "config": {"apiBaseUrl": f"{work.url}/v1", "apiKey": "none"}}
    settings = {
        "prompts": ["{{question}}"],
        "providers": [
            {"id": "http", "config": request | {"body": {"question": "{{prompt}}"}, "transformResponse": "json.answer"}}
        ],
        "defaultTest": {
            "options": {"provider": judge},
            "assert": [{"type": "llm-rubric", "value": "Agrees with: {{answer}}"}],
        },
        "tests": "file://golden.csv",
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(settings))
    ceiling = ["-j", str(work.at_once)] if work.at_once else []
    command = [program, "eval", "-c", "promptfooconfig.json", "--no-cache", "--no-table", "--no-progress-bar"]
    timing = timed([*command, "-o", "result.json", *ceiling], folder, work)
    stats = json.loads((folder / "result.json").read_text())["results"]["stats"]
    require_true_mean("promptfoo", stats["successes"] / work.items)
    return timing


def time_inspect(program: str, folder: Path, work: Work) -> Timing:
    """Only on its defaults, and against a lab's stub, which knows its form of grade."""
    shutil.copyfile(Path(__file__).with_name("inspect_task.py.txt"), folder / "task.py")
    ENVIRONMENT.update(STUB_API_KEY="none", STUB_BASE_URL=f"{work.url}/v1")
    options = ["--model=openai-api/stub/stub", f"-Turl={work.url}/app", "--display=none", "--log-dir=logs"]
    timing = timed([program, "eval", "task.py", *options], folder, work)
    head = subprocess.check_output([program, "log", "dump", "--header-only", next((folder / "logs").glob("*.eval"))])
    require_true_mean("inspect", json.loads(head)["results"]["scores"][0]["metrics"]["accuracy"]["value"])
    return timing


def time_sketch(folder: Path, work: Work) -> Timing:
    timing = timed([sys.executable, str(Path(__file__).absolute().with_name("sketch.py")), work.url], folder, work)
    require_true_mean("the sketch", float((folder / "out").read_text()))
    return timing


def admin_client(folder: Path, port: int) -> httpx.Client:
    create = [*QUALGATE, "token", "create", f"bench-{time.time_ns()}", "--role", "admin"]
    token = subprocess.check_output(create, cwd=folder, env=ENVIRONMENT, text=True).strip()
    headers = {"authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=600, trust_env=False)


def in_new_folder(tool: Callable[[Path, Work], Timing], work: Work) -> Timing:
    with tempfile.TemporaryDirectory() as name:
        rows = (f"What is item {n}?,Item {n} is value-{n}.\n" for n in range(work.items))
        (Path(name) / "golden.csv").write_text("question,answer\n" + "".join(rows))
        return tool(Path(name), work)


def services_command(lab: Path | None, port: int, slow: bool) -> list[str]:
    if lab is None:
        return [sys.executable, str(Path(__file__).with_name("targets.py")), f"--port={port}", f"--ms={400 * slow}"]
    latency = ["--app-ms=400", "--judge-ms=400", "--spread=0.5", "--app-capacity=64", "--judge-capacity=64"]
    return [sys.executable, str(lab / "stub.py"), "serve", f"--port={port}", *(latency if slow else [])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1000, help="a multiple of 100")
    parser.add_argument("--at-once", type=int, default=32, help="0 leaves each tool its default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--slow", action="store_true", help="services that take 400 ms, and 64 calls at once")
    parser.add_argument("--serve", action="store_true", help="also time the run as a Prefect flow run")
    parser.add_argument("--promptfoo", default=shutil.which("promptfoo"), help="the program; by default, from PATH")
    parser.add_argument("--inspect", help="Inspect's program, as another peer. It needs --lab")
    parser.add_argument("--lab", type=Path, help="a folder with a stub.py to use instead of targets.py")
    options = parser.parse_args()
    tools: dict[str, Callable[[Path, Work], Timing]] = {"qualgate": time_qualgate}
    if options.serve:
        tools["qualgate, as a flow run"] = lambda folder, work: time_qualgate(folder, work, served=True)
    if options.slow:
        tools["sketch"] = time_sketch
    if options.promptfoo:
        tools["promptfoo"] = lambda folder, work: time_promptfoo(os.path.abspath(options.promptfoo), folder, work)  # noqa: PTH100
    if options.inspect:
        tools["inspect"] = lambda folder, work: time_inspect(options.inspect, folder, work)
    port = free_port()
    work = Work(options.items, options.at_once, f"http://127.0.0.1:{port}")
    with running(services_command(options.lab, port, options.slow), f"{work.url}/stats"):
        rounds = [{name: in_new_folder(tool, work) for name, tool in tools.items()} for _ in range(options.rounds)]
    machine = f"{os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{work.items:,} items{', slow services' * options.slow}, {work.at_once or 'default'} at once; {machine}")
    medians = {name: statistics.median(each[name].seconds for each in rounds) for name in tools}
    for name, median in medians.items():
        times = ", ".join(f"{each[name].seconds:.2f}" for each in rounds)
        peers = [peer for peer in ("promptfoo", "inspect") if peer in medians and name.startswith("qualgate")]
        ratio = "".join(f"  {medians[peer] / median:.1f}× {peer}" for peer in peers)
        if "sketch" in medians and name == "qualgate":
            ratio += f"  {median / medians['sketch']:.2f}× the sketch's time"
        memory = "" if "flow" in name else f"  {max(each[name].megabytes for each in rounds):.0f} MB"
        print(f"{name:<24}{median:7.2f} s ({times}){memory}{ratio}")
    if options.promptfoo is None:
        print("No ratio: promptfoo is not on PATH. Install it with npm, or name it with --promptfoo.")


if __name__ == "__main__":
    main()

"""The processes that `serve` starts: `python -m qualgate.deployments.parts server PORT`, and `... runner`."""

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from . import spare

STOP_SECONDS = 15
RUNNER_POLL_SECONDS = 0.5


class Part:
    """One of those processes, seen from `serve`."""

    def __init__(self, name: str, log_file: Path, *arguments: str) -> None:
        self.name = name
        self.log_file = log_file
        self._command = [sys.executable, "-P", "-m", __name__, name, *arguments]
        self.start()

    def start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches only `serve`, which stops the parts in the right order.
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.log_file.parent,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        """Flow runs get time to end first: one that has its verdict would otherwise show as Cancelled."""
        family = _descendants(self._process.pid) if self.alive else []
        for process in family:
            with suppress(psutil.Error):
                if spare.MODULE in process.cmdline():
                    process.send_signal(spare.DISMISS)
        psutil.wait_procs([process for process in family if not _drains_scores(process)], STOP_SECONDS)
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        self._process.kill()
        self._process.communicate()
        _kill(family)


def _drains_scores(process: psutil.Process) -> bool:
    """That flow, the one that lowers its priority, stays for more work and has nothing to finish."""
    with suppress(psutil.Error):
        return process.nice() > psutil.Process().nice()
    return False


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _die_with_parent() -> None:
    """Standard input closes when `serve` is killed. Nothing may then go on holding its port, or taking its runs."""
    while os.read(0, 1):
        pass
    _kill(_descendants(os.getpid()))
    os._exit(1)


def _run_server(port: int) -> None:
    import uvicorn

    os.environ["PREFECT__SERVER_FINAL"] = "1"  # As `prefect server start` does.
    uvicorn.run(
        "prefect.server.api.server:create_app",
        factory=True,
        host="127.0.0.1",
        port=port,
        log_level="warning",
        timeout_keep_alive=30,
        timeout_graceful_shutdown=3,
    )


async def _run_runner() -> None:
    from prefect.runner import Runner

    from .flow_runs import runner_deployments

    spare.Spare().install()
    runner = Runner("qualgate", query_seconds=RUNNER_POLL_SECONDS, pause_on_shutdown=False)
    for deployment in runner_deployments():
        await runner.aadd_deployment(deployment)
    await runner.start()


if __name__ == "__main__":
    threading.Thread(target=_die_with_parent, daemon=True).start()
    if sys.argv[1] == "server":
        _run_server(int(sys.argv[2]))
    else:
        asyncio.run(_run_runner())

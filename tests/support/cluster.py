"""The parts of an installation on several machines, each started by its documented command."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from qualgate.deployments.environment import NO_TELEMETRY

from .project import QUALGATE, wait_for
from .serving import Served, free_port, own_environment

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]


class Cluster:
    def __init__(self, folder, database_url):
        self.folder, self.port, self.processes = folder, free_port(), {}
        self.environment = own_environment(
            **NO_TELEMETRY,
            QUALGATE_DATABASE_URL=database_url,
            PREFECT_HOME=str(folder / "prefect"),
            PREFECT_API_URL=f"http://127.0.0.1:{self.port}/api",
            PREFECT_SERVER_UI_ENABLED="false",
        )
        self.apis = [Served(folder, self.environment, "--workers") for _ in range(2)]
        for api in self.apis:
            api.api = httpx.Client(base_url=self.environment["PREFECT_API_URL"], timeout=60, trust_env=False)

    def launch(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )

    def start_prefect(self):
        self.launch("prefect", *PREFECT, "server", "start", f"--port={self.port}")
        wait_for(lambda: self._has("/health"), 240)

    def start_worker(self, name):
        self.launch(name, *QUALGATE, "worker", f"--name={name}", "--limit=2")

    def start(self):
        self.start_prefect()
        self.start_worker("one"), self.start_worker("two")
        wait_for(lambda: self._has("/work_pools/qualgate"))
        shutil.copy(Path(__file__).parents[2] / "prefect.yaml", self.folder)
        subprocess.run(
            [*PREFECT, "deploy", "--all"], cwd=self.folder, env=self.environment, check=True, capture_output=True
        )
        for api in self.apis:
            api.launch()
        wait_for(lambda: all(api.is_ready() for api in self.apis))

    def _has(self, path):
        with suppress(httpx.TransportError):
            return self.apis[0].api.get(path).is_success

    def stop(self):
        for process in (*(api.process for api in self.apis if hasattr(api, "process")), *self.processes.values()):
            kill_with_children(process.pid)
            process.wait()


def kill_with_children(pid):
    with suppress(psutil.NoSuchProcess):
        for process in [(parent := psutil.Process(pid)), *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

"""`qualgate serve` in a process of its own, and its Prefect API."""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from qualgate.deployments import spare

from .project import QUALGATE, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def own_environment(**more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("QUALGATE_", "PREFECT_"))}
    return inherited | {"no_proxy": "127.0.0.1", "DO_NOT_TRACK": "1", **more}


class Served:
    def __init__(self, folder, environment, *options):
        self.folder, self.environment, self.options = folder, environment, options
        self.port, self.prefect_port = free_port(), free_port()
        self.ui = f"http://127.0.0.1:{self.prefect_port}"
        self.url, self.log = f"http://127.0.0.1:{self.port}", folder / f"serve-{self.port}.log"

    def launch(self):
        command = [*QUALGATE, "serve", f"--port={self.port}", f"--prefect-port={self.prefect_port}", *self.options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)

    def start(self):
        self.launch()
        wait_for(self.is_ready, 240)
        self.login = (self.folder / ".qualgate/prefect/login").read_text().strip()
        self.api = httpx.Client(
            base_url=f"{self.ui}/api", auth=tuple(self.login.split(":")), timeout=60, trust_env=False
        )

    def is_ready(self, path="/readyz"):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(self.url + path, trust_env=False).is_success

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def part(self, name):
        return next(child for child in psutil.Process(self.process.pid).children() if name in child.cmdline())

    def deploy(self, token, revision, workflow="shop"):
        url, headers = f"{self.url}/api/workflows/{workflow}/deployments", {"authorization": f"Bearer {token}"}
        reply = httpx.post(url, json={"revision": revision}, headers=headers, timeout=60, trust_env=False, verify=False)
        return [run["id"] for run in reply.raise_for_status().json()["runs"]]

    def ask(self, path, **body):
        """Prefect on SQLite answers 503 while it is busy, and nothing while it is started again."""

        def answered():
            with suppress(httpx.TransportError):
                return (reply := self.api.post(path, json=body)).status_code != 503 and reply

        return wait_for(answered).raise_for_status().json()

    def listening_on(self):
        addresses = set()
        for process in (psutil.Process(self.process.pid), *self.family()):
            with suppress(psutil.NoSuchProcess):
                addresses |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
        return addresses

    def state(self, flow_run_id):
        return self.api.get(f"/flow_runs/{flow_run_id}").raise_for_status().json()["state"]

    def final_state(self, flow_run_id):
        final = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
        return wait_for(lambda: (state := self.state(flow_run_id))["type"] in final and state)

    def state_names(self, flow_run_id):
        self.final_state(flow_run_id)
        states = self.api.get("/flow_run_states/", params={"flow_run_id": flow_run_id}).json()
        return [state["name"] for state in states if state["type"] != "PENDING"]


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))


def runs_a_flow(process):
    """A worker's flow run, or the runner's spare process once it has let go of the pipe that it waited on."""
    with suppress(psutil.NoSuchProcess, OSError):
        taken = spare.MODULE in process.cmdline() and Path(f"/proc/{process.pid}/fd/0").readlink() == Path(os.devnull)
        return taken or "prefect.engine" in process.cmdline()

"""`qualgate serve` in a process of its own, and its Prefect API."""

import socket
import subprocess
from contextlib import suppress

import httpx
import psutil

from .project import QUALGATE, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Served:
    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.port, self.prefect_port = free_port(), free_port()
        self.ui = f"http://127.0.0.1:{self.prefect_port}"
        self.log = folder / "serve.log"

    def start(self):
        command = [*QUALGATE, "serve", f"--port={self.port}", f"--prefect-port={self.prefect_port}"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        wait_for(self._healthy, 240)
        self.login = (self.folder / ".qualgate/prefect/login").read_text().strip()
        self.api = httpx.Client(
            base_url=f"{self.ui}/api", auth=tuple(self.login.split(":")), timeout=60, trust_env=False
        )

    def _healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/healthz", trust_env=False).is_success

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def ask(self, path, **body):
        """Prefect on SQLite answers 503 while it is busy."""
        reply = wait_for(lambda: (reply := self.api.post(path, json=body)).status_code != 503 and reply)
        return reply.raise_for_status().json()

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

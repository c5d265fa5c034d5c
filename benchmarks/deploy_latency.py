"""Times a deploy event whose rollout is ready: to its acknowledgement, and to the run's first workflow call."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
from golden_run import ENVIRONMENT, QUALGATE, free_port, running, services_command

ROUNDS = 7


def write_project(folder: Path, url: str) -> None:
    probe = {"url": f"{url}/revision", "id": "$.revision", "ready": "$.ready"}
    workflow = {"url": f"{url}/app", "request": {"question": "{{question}}"}, "answer": "$.answer", "revision": probe}
    suite = {"golden": "golden.csv", "metrics": {"exact": {"type": "exact_match"}}}
    policy = {"workflow": "app", "suite": "core"}
    settings = {"workflows": {"app": workflow}, "suites": {"core": suite}, "policies": {"bench": policy}}
    (folder / "qualgate.yaml").write_text(json.dumps(settings))
    (folder / "golden.csv").write_text("question,answer\nWhat is item 1?,Item 1 is value-1.\n")


def one_deploy(api: httpx.Client, app: httpx.Client, revision: str) -> tuple[float, float]:
    app.post("/revision", json={"revision": revision})
    began = time.time()
    reply = api.post("/api/workflows/app/deployments", json={"revision": revision}).raise_for_status()
    acknowledged = time.time() - began
    while api.get(f"/api/runs/{reply.json()['runs'][0]['id']}").json()["verdict"] == "pending":
        time.sleep(0.5)
    time.sleep(3)  # For its flow run's process to end.
    return acknowledged, app.get("/stats").json()[f"first_call_to_{revision}"] / 1e9 - began


def main() -> None:
    app_port, port = free_port(), free_port()
    app = httpx.Client(base_url=f"http://127.0.0.1:{app_port}", trust_env=False)
    with (
        tempfile.TemporaryDirectory() as name,
        running(services_command(None, app_port, False), f"{app.base_url}/stats"),
    ):
        write_project(folder := Path(name), str(app.base_url))
        create = [*QUALGATE, "token", "create", "bench", "--role", "admin"]
        token = subprocess.check_output(create, cwd=folder, env=ENVIRONMENT, text=True).strip()
        headers = {"authorization": f"Bearer {token}"}
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False)
        with running([*QUALGATE, "serve", f"--port={port}"], f"{api.base_url}/readyz", folder):
            rounds = [one_deploy(api, app, f"v{number}") for number in range(ROUNDS)]
    for label, seconds in zip(("acknowledged", "first workflow call"), zip(*rounds, strict=True), strict=True):
        print(f"{label:<20}{statistics.median(seconds):7.3f} s ({min(seconds):.3f} to {max(seconds):.3f})")


if __name__ == "__main__":
    main()

"""Prefect's settings. It reads them when it is imported, so they are put in the environment before that."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from ..services.site import Site

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_SERVER = {
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    # A run that waits for a free process is Queued, and stays so by name.
    "PREFECT_SERVER_SERVICES_LATE_RUNS_ENABLED": "false",
    # After an edit to a schedule, no tick is laid in until the scheduler comes round.
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
    # In batches, a task costs the server a quarter as much.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
}


@dataclass(frozen=True)
class LocalPrefect:
    """The Prefect server that `serve` starts. It can start processes, so it is on loopback and behind a login."""

    home: Path
    port: int

    @classmethod
    def of(cls, site: Site, port: int) -> "LocalPrefect":
        home = site.make_home().absolute() / "prefect"
        home.mkdir(mode=0o700, exist_ok=True)
        return cls(home, port)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def login_file(self) -> Path:
        return self.home / "login"

    def login(self) -> str:
        self.login_file.touch(mode=0o600)
        if not (login := self.login_file.read_text().strip()):
            self.login_file.write_text((login := f"admin:{secrets.token_urlsafe(18)}") + "\n")
        return login

    def environment(self) -> dict[str, str]:
        login = self.login()
        no_proxy = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), self.url[7:])))
        return _SERVER | {
            "PREFECT_HOME": str(self.home),
            "PREFECT_PROFILES_PATH": str(self.home / "profiles.toml"),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{self.home / 'prefect.db'}",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.home / "ui"),
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": login,
            "PREFECT_SERVER_API_AUTH_STRING": login,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.url,
            "no_proxy": no_proxy,
            "NO_PROXY": no_proxy,
        }


def outside_prefect() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def enter_environment(site: Site, local: LocalPrefect | None = None) -> None:
    """For this process and those that it starts."""
    os.environ.update(NO_TELEMETRY | site.environment() | (local.environment() if local else {}))

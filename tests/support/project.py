"""A project folder, and the command line run in it."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from unittest import mock

import pytest
import sqlalchemy as sa
from qualgate.cli.main import main
from qualgate.services.site import Site
from ruamel.yaml import YAML

QUALGATE = [sys.executable, "-m", "qualgate.cli"]


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def wait_for(condition, seconds=90):
    """For another process or thread, which no clock of ours drives."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.03)
    return result


class Project:
    """A test edits `workflow`, `judge`, `suite`, `metrics` and `policy`; each command saves them first."""

    def __init__(self, folder, services, capsys=None):
        self.folder, self.services, self._capsys = folder, services, capsys
        probe = {
            "url": f"{services.url}/revision",
            "id": "$.revision",
            "ready": "$.ready",
            "definition": "$.definition",
        }
        self.workflow = {"url": f"{services.url}/app", "request": {"question": "{{question}}"}, "answer": "$.answer"}
        self.workflow |= {"contexts": "$.contexts", "revision": probe, "retries": 0}
        self.judge = {"base_url": f"{services.url}/judge/v1", "model": "grader", "retries": 0, "recheck": 0}
        self.metrics = {"correct": {"type": "judge", "evaluator": "correctness"}, "exact": {"type": "exact_match"}}
        self.suite = {"golden": "golden.csv", "metrics": self.metrics}
        self.policy = {"workflow": "shop", "suite": "core", "criteria": [{"metric": "correct"}]}
        self.config = {
            "workflows": {"shop": self.workflow},
            "judges": {"main": self.judge},
            "suites": {"core": self.suite},
            "policies": {"shop-core": self.policy},
        }
        self.golden(range(100))

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def golden(self, numbers, name="golden.csv"):
        self.write(name, "question,answer\n" + "".join(f"What is item {n}?,It is {n}.\n" for n in numbers))

    def save(self):
        YAML().dump(self.config, self.folder / "qualgate.yaml")

    @property
    def site(self):
        return Site.at(self.folder / "qualgate.yaml")

    def sql(self, statement):
        site = self.site
        with site.writing() as connection:
            result = connection.execute(sa.text(statement))
            rows = result.all() if result.returns_rows else None
        site.engine.dispose()
        return rows

    def stored(self, table):
        return 0 if self.site.is_new else self.sql(f"SELECT count(*) FROM {table}")[0][0]

    def command(self, *arguments, save=True):
        if save:
            self.save()
        with mock.patch.object(sys, "argv", ["qualgate", *map(str, arguments)]), pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code or 0, *self._capsys.readouterr())

    def _apply_if_shared(self):
        self.save()
        if os.environ.get("QUALGATE_DATABASE_URL"):
            applied = self.command("apply")
            assert applied.code == 0, applied.err

    def run(self, *options, policy="shop-core"):
        self._apply_if_shared()
        return self.command("run", policy, "--json", *options)

    def rescore(self, run_id):
        self._apply_if_shared()
        return self.command("runs", "rescore", run_id, "--json")

    def show(self, run_id):
        return self.command("runs", "show", run_id, "--json", save=False).json

    def start_run(self, *options, policy="shop-core"):
        """In a process of its own."""
        self._apply_if_shared()
        return self.start("run", policy, "--json", *options)

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # As in a background job. A child would inherit that.
            signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.Popen([*QUALGATE, *map(str, arguments)], cwd=self.folder, text=True, **pipes)


def ended(process):
    out, err = process.communicate(timeout=180)
    return Ended(process.returncode, out, err)

"""Users' patterns and code that never end cost their own items, and nothing more."""

import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from qualgate.clients import json_paths
from qualgate.clients.otlp import read_json
from qualgate.metrics import form, isolation
from qualgate.models.errors import CallFailed
from qualgate.services import matching
from qualgate.services.intake import store_spans
from support.project import wait_for
from support.spans import otlp_json, rag

EVIL = "a" * 60 + "!"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for module, name in ((json_paths, "CPU_SECONDS"), (form, "SEARCH_SECONDS"), (form, "SCHEMA_SECONDS")):
        monkeypatch.setattr(module, name, 0.2)


@pytest.mark.parametrize(
    "metric",
    [
        {"type": "python", "function": "own.py:stuck", "timeout": 0.2},
        {"type": "json_schema", "schema": {"pattern": "^(a+)+$"}},
        {"type": "regex", "pattern": '^"(a|aa)+$'},
    ],
    ids=lambda metric: metric["type"],
)
def test_a_metric_that_hangs_on_every_item_lets_the_run_end(local, services, metric):
    local.write("own.py", "import re\ndef stuck(answer):\n    print('noise')\n    return re.match('.(a+)+$', answer)\n")
    services.handlers["app"], local.metrics["own"] = lambda _: {"answer": f'"{EVIL}"', "contexts": []}, metric
    local.golden(range(1000))
    found = local.run().json["metrics"]
    assert (
        found["own"]["metric_errors"],
        found["correct"]["scored"],
        "took over 0.2 s" in str(found["own"]["causes"]),
    ) == (1000, 1000, True)
    assert [child for child in psutil.Process().children() if "isolation" in " ".join(child.cmdline())] == []


def test_a_function_that_ends_its_process_costs_one_item(local):
    local.write("own.py", "import os\ndef odd(question):\n    return os._exit(7) if ' 42?' in question else 1\n")
    local.metrics["own"] = {"type": "python", "function": "own.py:odd", "concurrency": 1}
    assert local.run().json["metrics"]["own"]["causes"] == {"own.py:odd ended its process, with code 7": 1}


@pytest.mark.parametrize("text", ["$.rows[?match(@, '(a|aa)+')]", "$..[?$..[?$..x]]", "$.deep" + "[*,*,*,*]" * 20])
def test_a_path_that_never_ends_is_an_error(text):
    deep = []
    for _ in range(30):
        deep = [deep]
    with pytest.raises(CallFailed, match="took over"):
        json_paths.Path(text).find({"rows": [EVIL] * 500, "deep": deep})


def test_such_a_path_in_a_rule_does_not_stop_matching(line):
    mapping = {"output": {"from": "metadata", "path": "$[?match(@, '(a|aa)+b?')]"}}
    rule = {"workflow": "shop", "evaluator": "helpfulness"}
    line.project.config["rules"] = {"stuck": rule | {"mapping": mapping}, "fine": rule}
    line.apply()
    for number in range(1, 201):
        line.trace(number, metadata__note=EVIL)
    assert {(each["name"], each["status"]) for each in line.score()} == {("stuck", "skipped"), ("fine", "completed")}
    assert {each["error"] for each in line.score()} == {
        None,
        "The path of the variable {{output}} ran out of time. Simplify it.",
    }


HELD = """import pathlib
(here := pathlib.Path(__file__).parent).joinpath("began").touch()
while not (here / "go").exists(): pass
"""
FINE = "def fine(answer): return 1\n"
OWN = {"type": "python", "function": "own.py:fine"}


def test_a_file_that_never_loads_is_refused(local, monkeypatch):
    monkeypatch.setattr(isolation, "LOAD_SECONDS", 0.2)
    local.write("own.py", HELD + FINE)
    local.metrics["own"] = OWN | {"timeout": 0.3}
    ended = local.run()
    assert (ended.code, "cannot load own.py:fine: loading it took over 0.3 s" in ended.err) == (2, True)


@pytest.mark.parametrize("asked", ["run", "edit"])
def test_the_server_goes_on_writing_while_a_file_loads(api, line, asked):
    project = line.project
    project.write("own.py", FINE)
    project.metrics["own"] = OWN
    line.apply()
    project.write("own.py", HELD + FINE)
    with ThreadPoolExecutor(1) as pool:
        if asked == "run":
            held = pool.submit(api.admin.post, "/api/policies/shop-core/runs")
        else:
            held = pool.submit(api.admin.put, "/api/groups/new", json={})
        wait_for((project.folder / "began").exists)
        stored = api.admin.post("/api/traces", json={"workflow": "shop", "question": "q", "answer": "a"})
        assert (stored.status_code, held.done()) == (200, False)
        project.write("go", "")
        assert held.result().is_success


def test_a_rule_that_is_still_loading_holds_up_no_other_workflow(line, monkeypatch):
    monkeypatch.setattr(matching, "LOAD_PATIENCE", 0.1)
    project = line.project
    project.write("own.py", FINE)
    project.config["workflows"]["other"] = {}
    project.config["rules"] = {
        "own": {"workflow": "shop", "metric": OWN},
        "fine": {"workflow": "other", "evaluator": "helpfulness"},
    }
    line.apply()
    project.write("own.py", HELD + FINE)
    line.trace(1)
    store_spans(line.site, read_json(json.dumps(otlp_json(rag(2), "other")).encode()))
    assert [each["name"] for each in line.score()] == ["fine"]
    project.write("go", "")
    assert wait_for(lambda: line.score()[1:])[0]["status"] == "completed"

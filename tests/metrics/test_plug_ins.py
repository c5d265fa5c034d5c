"""Metrics that an installed package adds."""

import sys

import pytest
from qualgate.metrics import isolation, registry
from support.fakes import error, verdict

CODE = """
from qualgate.metrics.base import Metric
from qualgate.models.errors import BadSetting
from qualgate.models.items import Score

def upper(answer): return answer.isupper()

class Loud(Metric):
    mark: str = "!"
    def prepare(self, library):
        if not self.mark: raise BadSetting("is empty", "mark")
        while self.mark == "never": pass
    async def score(self, sample): return Score(sample.answer.text.count(self.mark))

class Asking(Metric):
    most_seconds = 1
    times: int = 2
    then_hang: bool = False
    def judge_name(self): return "main"
    async def score(self, sample):
        judge = sample.judge("main")
        scores = [await judge.grade(f"Rate {sample.item.question}", [], n, sample.usage) for n in range(self.times)]
        while self.then_hang: pass
        return Score(sum(each.value for each in scores))
"""


@pytest.fixture
def run_with(local, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("packages")
    (folder / "shouting.py").write_text(CODE)
    (info := folder / "shouting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    entries = (f"{name.lower()} = shouting:{name}" for name in ("Loud", "Asking", "upper"))
    (info / "entry_points.txt").write_text("\n".join(["[qualgate.metrics]", *entries]))
    monkeypatch.syspath_prepend(folder), registry.plug_ins.cache_clear(), local.golden(range(2))
    del local.metrics["correct"], local.policy["criteria"]

    def run_with(kind, **settings):
        local.metrics["own"] = {"type": kind, **settings}
        return local.run()

    yield run_with
    registry.plug_ins.cache_clear(), sys.modules.pop("shouting", None)


def own(ended):
    return ended.json["metrics"]["own"]


def test_classes_and_functions_are_found_through_entry_points(run_with):
    assert (own(run_with("loud", mark="It"))["mean"], own(run_with("python", function="upper"))["mean"]) == (1, 0)
    assert "own.mark: is empty" in run_with("loud", mark="").err


def test_a_class_that_never_gets_ready_is_refused(run_with, monkeypatch):
    monkeypatch.setattr(isolation, "LOAD_SECONDS", 2)
    assert "cannot load loud: loading it took over 2 s" in run_with("loud", mark="never").err


def test_a_class_asks_the_runs_judge_and_its_calls_are_counted(run_with, services):
    services.handlers["judge"] = lambda _: verdict(1)
    found = own(run_with("asking"))
    assert (found["mean"], found["usage"]["calls"], services.count("judge")) == (2, 4, 4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"then_hang": True}, "asking took over 1 s"),
        ({"times": 10**9}, "the plug-in called its judge more than 100 times"),
    ],
)
def test_one_that_has_a_judge_and_never_ends_costs_only_its_items(run_with, settings, cause):
    assert own(run_with("asking", **settings))["causes"] == {cause: 2}


def test_a_wrong_key_ends_the_run_from_inside_a_class(run_with, services):
    services.handlers["judge"] = lambda _: error(401, "Wrong key")
    ended = run_with("asking")
    assert (ended.json["state"], "refused the key" in ended.out) == ("Error", True)

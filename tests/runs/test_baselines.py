import pytest

DELTA = {"metric": "correct", "mode": "delta", "threshold": -0.05}


@pytest.fixture
def relative(project):
    project.policy["criteria"].append(DELTA)
    return project


def summary(result):
    return result.code, result.json["verdict"], result.json["baseline"]


def test_a_relative_check_is_undecided_until_there_is_a_baseline(relative, services):
    assert summary(relative.run()) == (4, "pass", None)
    services.wrong = range(15)
    assert summary(relative.run()) == (0, "pass", 1)
    services.wrong = range(19)
    slow_decay = relative.run()
    assert summary(slow_decay) == (0, "pass", 2)
    assert (slow_decay.json["metrics"]["correct"]["best_run"], slow_decay.json["metrics"]["correct"]["since_best"]) == (
        1,
        pytest.approx(-0.09),
    )


@pytest.mark.parametrize(("rule", "third"), [("last_pass", (1, "degraded", 1)), ("last_run", (0, "pass", 2))])
def test_whether_a_degraded_run_becomes_the_baseline(relative, services, rule, third):
    relative.policy["baseline"] = rule
    assert relative.run("--allow-no-baseline").code == 0
    services.wrong = range(18)
    assert summary(relative.run()) == (1, "degraded", 1)
    assert summary(relative.run()) == third


def test_an_accepted_run_holds_until_a_later_one_qualifies(relative, services):
    relative.run()
    services.wrong = range(18)
    relative.run()
    assert "Run 2 (degraded) is now the baseline" in relative.command("baseline", "accept", 2).out
    assert [summary(relative.run()) for _ in range(2)] == [(0, "pass", 2), (0, "pass", 3)]


def test_a_pin_never_moves(relative):
    relative.policy["baseline"] = "pinned"
    assert [summary(relative.run()) for _ in range(2)] == [(4, "pass", None)] * 2
    relative.command("baseline", "accept", 1)
    assert [summary(relative.run()) for _ in range(2)] == [(0, "pass", 1)] * 2


def test_items_are_paired_by_content_whatever_their_place_id_or_unread_columns(relative, services):
    relative.run()
    rows = (f"{index},What is item {n}?,It is {n}.,note\n" for index, n in enumerate(reversed(range(10, 120))))
    relative.write("golden.csv", "id,question,answer,remark\n" + "".join(rows))
    services.wrong = range(19)
    check = relative.run().json["checks"][1]
    assert (check["items"], check["baseline"], check["observed"], check["result"]) == (90, 1, 0.9, "fail")


def test_a_changed_metric_is_a_mismatch_until_the_baseline_is_rescored(relative, services):
    relative.run()
    relative.judge["model"] = "newer"
    mismatch = relative.run()
    assert (mismatch.code, mismatch.json["reasons"]) == (3, ["baseline_version_mismatch"])
    assert "qualgate baseline accept 2`" in mismatch.json["reason_details"][0]["message"]
    assert "qualgate runs rescore 1" in mismatch.json["reason_details"][0]["message"]
    asked = services.count("app"), services.count("revision")
    rescore = (ended := relative.rescore(1)).json
    assert "Run 3 is now the baseline" in ended.err
    assert (rescore["id"], rescore["rescore_of"], rescore["revision"], rescore["verdict"]) == (3, 1, "r1", "pass")
    assert (services.count("app"), services.count("revision")) == asked
    assert summary(relative.run()) == (0, "pass", 3)


def test_a_rescore_of_an_older_run_is_not_called_the_baseline(relative):
    relative.run(), relative.run()
    assert "is now the baseline" not in relative.rescore(1).err
    assert summary(relative.run()) == (0, "pass", 2)


def test_a_mismatched_run_can_be_accepted(relative):
    relative.run()
    relative.golden(range(200, 300))
    assert relative.run().json["reasons"] == ["baseline_version_mismatch"]
    assert relative.command("baseline", "accept", 2).code == 0
    assert summary(relative.run()) == (0, "pass", 2)


def test_rescoring_a_degraded_run_does_not_make_it_the_baseline(relative, services):
    relative.run()
    services.wrong = range(18)
    relative.run()
    relative.judge["model"] = "newer"
    assert [relative.rescore(run).json["verdict"] for run in (2, 1)] == ["pass", "pass"]
    assert summary(relative.run()) == (1, "degraded", 4)


@pytest.mark.parametrize(
    ("edit", "same"),
    [
        (
            lambda p: p.judge.update(concurrency=2, timeout=9, price={"input": 1}, base_url=p.judge["base_url"] + "/"),
            True,
        ),
        (lambda p: p.metrics["correct"].update(area="general", pass_score=0.1, judge="main"), True),
        (lambda p: p.golden(range(5)), True),
        (lambda p: p.judge.update(revision="2"), False),
        (lambda p: p.judge.update(temperature=1), False),
        (lambda p: p.metrics["correct"].update(evaluator="helpfulness"), False),
    ],
)
def test_a_metrics_version_is_what_affects_its_scores(local, edit, same):
    local.golden(range(3))
    before = local.run().json["metrics"]["correct"]["version"]
    edit(local)
    assert (local.run().json["metrics"]["correct"]["version"] == before) == same


def test_editing_a_python_metric_makes_a_new_version(local):
    local.metrics["own"] = {"type": "python", "function": "own.py:f"}
    found = []
    for value in (1, 0):
        local.write("own.py", f"def f(): return {value}")
        found.append(local.run().json["metrics"]["own"])
    assert [each["mean"] for each in found] == [1, 0]
    assert found[0]["version"] != found[1]["version"]


def test_a_rescore_does_not_take_latency_from_answers_given_under_load(local):
    local.run()
    local.metrics["speed"] = {"type": "latency"}
    assert local.rescore(1).json["metrics"]["speed"]["metric_errors"] == 100


def test_a_baseline_whose_scores_are_gone_is_data_lost(relative):
    relative.run()
    relative.sql("DELETE FROM scores WHERE value = 1")
    assert relative.run().json["reasons"] == ["data_lost"]


def test_a_run_that_is_not_fully_scored_cannot_be_accepted(relative, services):
    services.handlers["judge"] = lambda _: {}
    relative.run()
    refused = relative.command("baseline", "accept", 1)
    assert (refused.code, relative.stored("acceptances")) == (2, 0)
    assert "not fully scored" in refused.err


def test_a_module_that_a_python_metric_imports_is_part_of_its_version(local):
    (local.folder / "lib").mkdir()
    local.write("own.py", "from lib.helper import LIMIT\ndef short(answer): return len(answer) < LIMIT\n")
    local.metrics["own"], versions = {"type": "python", "function": "own.py:short"}, set()
    for limit in (5, 500):
        local.write("lib/helper.py", f"LIMIT = {limit}\n")
        versions.add(local.run().json["metrics"]["own"]["version"])
    assert len(versions) == 2


def test_accepting_a_run_takes_that_run_and_not_its_earlier_rescore(local):
    local.run()
    local.metrics["exact"]["ignore_case"] = True
    local.rescore(1)
    del local.metrics["exact"]["ignore_case"]
    local.command("baseline", "accept", 1)
    assert local.run().json["baseline"] == 1

"""A judge that changes under its name, and one that is only noisy."""

import random

import pytest
from qualgate.decisions.drift import differs, has_moved
from support.fakes import error, verdict


@pytest.fixture
def line(line):
    line.project.golden(range(100))
    del line.project.judge["recheck"]
    line.project.metrics["correct"] = {"type": "judge", "evaluator": "correctness"}
    line.criterion["metric"] = "correct"
    return line


def test_an_unchanged_judge_is_asked_a_few_times_and_keeps_its_cache(line):
    assert (line.run(10)["rechecks"], line.services.count("judge")) == ({}, 100)
    run = line.run(10)
    assert (
        run["rechecks"]["main"]["moved"],
        run["metrics"]["correct"]["usage"]["cached"],
        line.services.count("judge"),
    ) == (False, 100, 108)


@pytest.mark.parametrize(
    ("score", "mean"),
    [(lambda _: 1, 1), (lambda n: int(n < 10), 0.1), (lambda n: int(n >= 30), 0.7), (lambda n: 0.8 * (n >= 10), 0.72)],
    ids=["lax", "inverted", "stricter", "lower"],
)
def test_a_swapped_judge_is_noticed_in_the_next_run(line, score, mean):
    line.run(10)
    line.services.handlers["judge"] = lambda call: verdict(score(call.number))
    run = line.run(10)
    assert (run["rechecks"]["main"]["moved"], run["metrics"]["correct"]["mean"]) == (True, pytest.approx(mean))
    assert "The judge 'main' has moved" in line.project.command("runs", "show", 2).out
    assert line.run(10)["rechecks"]["main"]["moved"] is False


def test_a_judge_with_random_flips_keeps_its_cache(line):
    def flipping(call):
        asked[call.number] = turn = asked.get(call.number, 0) + 1
        return verdict(int((call.number >= 10) != (random.Random(f"{call.number} {turn}").random() < 0.05)))

    asked, line.services.handlers["judge"] = {}, flipping
    line.run(10)
    assert sum(line.run(10)["rechecks"]["main"]["moved"] for _ in range(20)) <= 1


@pytest.mark.parametrize("flips", [0.05, 0.2, 0.5])
def test_no_amount_of_noise_looks_like_a_move_in_more_than_1_run_of_30(flips):
    chance = random.Random(0)
    runs = ([[chance.random() < flips for _ in range(3)] for _ in range(200)] for _ in range(2000))
    assert sum(bool(has_moved(trial for trial in run if differs(*trial[:2]))) for run in runs) <= 2000 / 30


def test_a_judge_that_is_down_is_not_called_unchanged(line):
    line.run(10)
    line.services.handlers["judge"] = lambda _: error(401)
    assert line.run(10)["verdict"] == "pass"
    assert "not known whether it has moved" in line.project.command("runs", "show", 2).out


def test_a_set_too_small_to_prove_a_move_is_scored_anew(line):
    line.project.golden(range(5))
    line.run(0)
    line.services.handlers["judge"] = lambda _: verdict(0)
    assert line.run(0)["verdict"] == "degraded"
    assert "too few to tell a move from noise" in " ".join(line.project.command("runs", "show", 2).out.split())

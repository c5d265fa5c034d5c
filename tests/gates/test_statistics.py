import random
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.statistics import change_of, holm, mean_interval, visible_drop, wilson
from qualgate.decisions.tally import Tally
from qualgate.decisions.verdict import Before, Measured, decide, examine
from qualgate.models.policies import Criterion
from scipy.stats import binomtest


@given(st.integers(2, 500), st.floats(0, 1))
def test_wilsons_interval_is_scipys(total, share):
    count = round(share * total)
    assert wilson(count, total) == pytest.approx(tuple(binomtest(count, total).proportion_ci(method="wilson")))


def test_a_single_item_has_no_interval_and_equal_scores_have_one():
    assert (mean_interval([1], True), mean_interval([0.4], False)) == (None, None)
    low, high = mean_interval([0.8] * 5, True)
    assert low < 0.6 < 0.85 < high < 1


@pytest.mark.parametrize("size", [5, 20, 100])
@pytest.mark.parametrize("population", [[1] * 18 + [0.5, 0], [0.9] * 19 + [0.1], [n / 19 for n in range(20)]])
def test_a_means_interval_covers_the_truth_on_small_skewed_sets(size, population):
    chance, truth = random.Random(1), sum(population) / len(population)
    intervals = [mean_interval(chance.choices(population, k=size), True) for _ in range(500)]
    assert sum(low <= truth <= high for low, high in intervals) / 500 >= 0.92


@given(st.lists(st.integers(-4, 4).filter(bool), min_size=2, max_size=7))
def test_the_sign_flip_test_is_exact_on_few_items(moves):
    sums = [abs(sum(map(int.__mul__, signs, moves))) for signs in product((1, -1), repeat=len(moves))]
    exact = Fraction(sum(total >= abs(sum(moves)) for total in sums), len(sums))
    assert change_of([(0.5 + move / 8, 0.5) for move in moves], "higher").p_value == pytest.approx(float(exact))


def test_the_sign_flip_test_is_seeded_and_has_no_step_where_it_stops_resampling():
    chance = random.Random(2)
    pairs = [(0.5 + chance.gauss(0.005, 0.1), 0.5) for _ in range(1000)]
    resampled = change_of(pairs, "higher").p_value
    assert change_of(pairs[::-1], "higher").p_value == resampled
    assert change_of([*pairs, (0.5001, 0.5)], "higher").p_value == pytest.approx(resampled, abs=0.02)


def test_worse_follows_the_direction():
    pairs = [(0, 1)] * 3 + [(1, 0)] + [(1, 1)]
    assert [(c.worse, c.better, c.test) for c in (change_of(pairs, "higher"), change_of(pairs, "lower"))] == [
        (3, 1, "mcnemar"),
        (1, 3, "mcnemar"),
    ]


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def outcome(*runs, confidence=0.95, op="gte"):
    """Each run is a metric's scores, now and before."""
    findings = []
    for number, (now, before) in enumerate(runs):
        criteria = [Criterion(metric=f"m{number}", mode="delta", op=op, threshold=0, confidence=confidence)]
        then = Before(1, "v", len(before), dict(enumerate(before)))
        findings.append(
            examine(Measured(f"m{number}", "v", Tally(len(now), dict(enumerate(now))), criteria, before=then))
        )
    return decide(findings)


def fell(count):
    return [0] * count + [1] * (50 - count), [1] * 50


def test_a_missed_threshold_fails_only_when_the_change_is_significant_after_holm():
    assert [outcome(fell(count)).verdict for count in (0, 4, 5)] == ["pass", "pass", "degraded"]
    assert [check.within_noise for check in outcome(fell(4), fell(0)).checks] == [True, False]
    assert [check.result for check in outcome(fell(5), fell(1)).checks] == ["pass", "pass"]
    assert [check.result for check in outcome(fell(5), fell(6)).checks] == ["fail", "fail"]
    assert [outcome(fell(9)[::-1], op=op).verdict for op in ("gte", "lte")] == ["pass", "degraded"]


def noisy(chance, rate):
    return [int(chance.random() < rate) for _ in range(100)]


def test_an_unchanged_noisy_workflow_seldom_raises_a_false_alarm():
    chance = random.Random(3)
    runs = [(noisy(chance, 0.8), noisy(chance, 0.8)) for _ in range(1000)]
    alarms = [sum(outcome(run, confidence=each).verdict == "degraded" for run in runs) for each in (0.95, None)]
    assert alarms[0] <= 50 < 400 < alarms[1]


def test_a_drop_of_the_visible_size_is_usually_caught():
    chance = random.Random(4)
    now, before = noisy(chance, 0.8), noisy(chance, 0.8)
    drop = visible_drop(now, list(zip(now, before, strict=True)))
    caught = sum(outcome((noisy(chance, 0.8 - drop), noisy(chance, 0.8))).verdict == "degraded" for _ in range(300))
    assert 0.7 < caught / 300 < 0.95
    assert visible_drop([1] * 4, []) is None


def test_on_a_set_too_small_to_test_the_threshold_decides():
    assert outcome(([0] * 4, [1] * 4)).verdict == "degraded"

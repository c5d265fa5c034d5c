import heapq
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qualgate.decisions.pacing import Level, Outage, retry_delay
from qualgate.models.errors import Fault


def simulate(level, latency, calls=3000, seed=0, overloaded=0.0):
    """The level at each completion, against a service whose latency depends on the calls in flight."""
    chance, now, in_flight, levels = random.Random(seed), 0.0, [], []
    while len(levels) < calls:
        while len(in_flight) < int(level.limit):
            seconds = latency(len(in_flight) + 1, chance)
            heapq.heappush(in_flight, (now + seconds, seconds, len(in_flight) + 1))
        now, seconds, sent_with = heapq.heappop(in_flight)
        if chance.random() < overloaded:
            level.failed(Fault.OVERLOADED, len(in_flight))
        else:
            level.succeeded(seconds, sent_with)
        levels.append(level.limit)
    return levels


def average(values):
    return sum(values) / len(values)


@pytest.mark.parametrize("sigma", [0, 0.5, 1])
def test_it_starts_low_and_grows_to_64_however_latency_scatters(sigma):
    runs = [simulate(Level(), lambda _, chance: chance.lognormvariate(0, sigma), seed=seed) for seed in range(20)]
    assert {levels[0] for levels in runs} == {5}
    assert {max(levels) for levels in runs} == {64}
    assert min(average(levels[200:]) for levels in runs) > 55


@pytest.mark.parametrize("workers", [1, 8])
def test_it_falls_when_the_service_queues_instead_of_refusing(workers):
    levels = simulate(Level(), lambda busy, chance: max(1, busy / workers) * chance.lognormvariate(0, 0.2))
    assert workers <= average(levels[500:]) < 3 * max(workers, 5)


def test_it_stays_up_under_a_few_503s_and_falls_under_many():
    assert average(simulate(Level(), lambda *_: 1, overloaded=0.05)[500:]) > 60
    assert average(simulate(Level(), lambda *_: 1, overloaded=0.6)[500:]) < 4


def test_a_fixed_ceiling_is_used_at_once_and_only_refusals_lower_it():
    level = Level(32, fixed=True)
    assert set(simulate(level, lambda busy, _: busy)) == {32}
    level.failed(Fault.THROTTLED, others_in_flight=20)
    assert level.limit == 20
    assert simulate(level, lambda *_: 1)[-1] == 32


@given(st.integers(1, 100), st.booleans(), st.lists(st.floats(0, 1000) | st.sampled_from(Fault), max_size=300))
def test_the_level_stays_between_one_and_the_ceiling(ceiling, fixed, outcomes):
    level = Level(ceiling, fixed, timeout=120)
    for outcome in outcomes:
        if isinstance(outcome, Fault):
            level.failed(outcome, 0)
        else:
            level.succeeded(outcome, 1)
        assert 1 <= level.limit <= ceiling


@given(st.integers(1, 50), st.floats(0, 300), st.floats(0, 1))
def test_a_retry_never_comes_before_retry_after(failures, retry_after, chance):
    assert retry_delay(failures, retry_after, chance) >= retry_after
    assert 0 < retry_delay(failures, None, chance) <= 8


@pytest.mark.parametrize(
    ("fault", "count", "began", "first_try", "now", "hopeless"),
    [
        (Fault.TRANSIENT, 3, 101, True, 131, True),
        (Fault.TRANSIENT, 3, 101, True, 130.9, False),
        (Fault.TRANSIENT, 2, 101, True, 999, False),
        (Fault.TRANSIENT, 50, 101, False, 999, False),
        (Fault.TIMEOUT, 50, 99, True, 999, False),
        (Fault.PERMANENT, 9, 101, True, 999, False),
        (Fault.PERMANENT, 10, 101, True, 131, True),
    ],
)
def test_what_counts_as_nothing_but_failures(fault, count, began, first_try, now, hopeless):
    outage = Outage()
    outage.succeeded(100)
    for _ in range(count):
        outage.failed(fault, began, first_try)
    assert outage.hopeless(now, 30) == hopeless

"""Intervals and paired tests. SciPy takes up to a second to import, so each does so only when it has to."""

import math
from collections.abc import Collection, Sequence
from statistics import NormalDist

from ..models.results import Change, Direction, Interval

Pairs = Collection[tuple[float, float]]
"""(now, before) for each item."""

_Z = NormalDist().inv_cdf(0.975)
# A one-sided test at 5%, which finds the drop four times in five.
_Z_VISIBLE = NormalDist().inv_cdf(0.95) + NormalDist().inv_cdf(0.8)
# With fewer, even all of them getting worse is not significant.
FEWEST_TO_TEST = 5
# With more changed items, the distribution of their sum under random signs is as good as normal.
_MOST_TO_RESAMPLE = 1000


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def same(a: float, b: float) -> bool:
    """Equal but for float error: 0.75 − 0.80 is the same as −0.05."""
    return math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-11)


def _variance(values: Collection[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def _all_0_or_1(values: Collection[float]) -> bool:
    return set(values) <= {0, 1}


def wilson(count: float, total: int) -> Interval | None:
    """The 95% score interval of a rate."""
    if total < 2:
        return None
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if not count else centre - half, 1.0 if count == total else centre + half


def mean_interval(values: Collection[float], from_0_to_1: bool) -> Interval | None:
    """95%: Wilson's for scores of 0 and 1, and Student's for others."""
    if len(values) < 2 or _all_0_or_1(values):
        return wilson(sum(values), len(values))
    from scipy.special import stdtrit

    size, centre = len(values), mean(values)
    half = float(stdtrit(size - 1, 0.975)) * math.sqrt(_variance(values) / size)
    if not from_0_to_1:
        return centre - half, centre + half
    # A small set can miss a rare 0 or 1 altogether, and Student's interval would then be far too narrow.
    seen = size / (size + _Z**2)
    return max(0, min(centre - half, centre * seen)), min(1, max(centre + half, centre * seen + 1 - seen))


def change_of(pairs: Pairs, direction: Direction) -> Change:
    now, before = zip(*pairs, strict=True)
    moves = sorted(a - b for a, b in pairs if not same(a, b))  # Sorted, so that the order of items changes nothing.
    fell, binary = sum(move < 0 for move in moves), _all_0_or_1(now + before)
    worse = fell if direction == "higher" else len(moves) - fell
    p_value = 1.0 if len(moves) < 2 else _mcnemar(fell, len(moves)) if binary else _sign_flip(moves)
    means = mean(before), mean(now)
    delta = 0.0 if same(*means) else means[1] - means[0]
    return Change(len(pairs), *means, delta, worse, len(moves) - worse, "mcnemar" if binary else "sign_flip", p_value)


def _mcnemar(fell: int, moved: int) -> float:
    from scipy.stats import binomtest

    return float(binomtest(fell, moved).pvalue)


def _sign_flip(moves: Sequence[float]) -> float:
    import numpy as np
    from scipy.stats import norm, permutation_test

    if len(moves) > _MOST_TO_RESAMPLE:
        return float(2 * norm.sf(abs(math.fsum(moves)) / math.hypot(*moves)))
    options = {"permutation_type": "samples", "vectorized": True, "n_resamples": 9999, "batch": 500, "rng": 0}
    return float(permutation_test((np.array(moves),), np.sum, **options).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is that of one test."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def visible_drop(scores: Collection[float], pairs: Pairs) -> float | None:
    """The smallest fall of the mean that the paired test would usually find. None where it could find none.

    The noise is read from `pairs`. With none, every item is taken to vary from run to run as much as the items do
    among themselves, which is the worst case.
    """
    paired = len(pairs) >= FEWEST_TO_TEST
    if (size := len(pairs if paired else scores)) < FEWEST_TO_TEST:
        return None
    noise = _variance([a - b for a, b in pairs]) if paired else 2 * _variance(scores)
    step = _Z_VISIBLE**2 / size
    if not _all_0_or_1(scores):
        return math.sqrt(step * noise)
    if paired:  # Noise moves items both ways. What one way has more is a real change.
        noise = 2 * min(sum(a < b for a, b in pairs), sum(a > b for a, b in pairs)) / size
    # Items can only fall by a whole point, so a drop d adds d to the noise: d² = step × (noise + d).
    return min(1.0, (step + math.sqrt(step**2 + 4 * step * noise)) / 2)

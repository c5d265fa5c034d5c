"""Whether a judge has moved, or is only noisy.

Where a new score differs from the old, the judge is asked once more. If it is the same judge, the third score is as
likely to side with the old as with the new, however noisy it is. So the sides taken are a fair coin, for Wald's test.
"""

import math
from collections.abc import Iterable, Sequence

LEAST_DIFFERENCE = 0.1
_IF_MOVED = 0.95
# An unchanged judge gets this far in under 1 run of 45, by Ville's inequality. It takes six scores.
_MOVED, _NOISE = math.log(45), -2


def differs(old: float, new: float) -> bool:
    return abs(new - old) > LEAST_DIFFERENCE - 1e-9


def has_moved(trials: Iterable[tuple[float, float, float]]) -> bool | None:
    """Each trial is an old score, a new one that differs, and a third. None while it is too early to say."""
    evidence = 0.0
    for old, new, third in trials:
        if not math.isclose(abs(third - new), abs(third - old)):
            evidence += math.log(2 * (_IF_MOVED if abs(third - new) < abs(third - old) else 1 - _IF_MOVED))
        if not _NOISE < evidence < _MOVED:
            return evidence > 0
    return None


def first_look(oddness: Sequence[float], count: int) -> list[int]:
    """Of scores in random order: half from the start, and half the most unusual, which a lax judge changes first."""
    usual = list(range(min(len(oddness), count - count // 2)))
    return usual + sorted(range(len(usual), len(oddness)), key=lambda index: -oddness[index])[: count // 2]

"""How well a judge's scores agree with labels. A pair is a score, and whether its label says good."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal

from ..models.results import Direction, Interval
from .checks import item_fails
from .statistics import change_of, mean

Pair = tuple[float, bool]
Rating = Literal["good", "fair", "weak", "useless", "too_few"]

FEWEST_TO_RATE = 20
FEWEST_TO_CORRECT = 50
FOLDS = 5
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Confusion:
    """The label comes first: `bad_passed` counts the bad answers that the judge let through."""

    good_passed: int
    good_failed: int
    bad_passed: int
    bad_failed: int


@dataclass(frozen=True)
class Agreement:
    rating: Rating
    accuracy: float
    balanced_accuracy: float
    kappa: float
    kappa_interval: Interval
    confusion: Confusion
    suggested_pass_score: float | None
    """None unless another pass score does better on labels that it was not chosen on."""
    suggested_kappa: float | None


def obstacle(pairs: Sequence[Pair]) -> str | None:
    """Why there can be no figure."""
    if not pairs:
        return "There are no labels yet."
    if len({good for _, good in pairs}) == 2:
        return None
    if pairs[0][1]:
        return "Every label says good, so agreement cannot be told from luck. Label some bad answers too."
    return "Every label says bad, so agreement cannot be told from luck. Label some good answers too."


def _kappa(cells: Any) -> Any:
    """Cohen's. The first axis holds the four cells, in the order of `Confusion`."""
    a, b, c, d = cells
    chance = (a + b) * (b + d) + (a + c) * (c + d)
    return 2 * (a * d - b * c) / (chance + (chance == 0))


def agreement(pairs: Sequence[Pair], pass_score: float, direction: Direction, varies: bool = False) -> Agreement:
    """Of pairs with no `obstacle`. `varies` says that the judge is known to give other answers other scores."""
    import numpy as np

    marks = [(good, not item_fails(score, pass_score, direction)) for score, good in pairs]
    a, b, c, d = cells = [marks.count((good, passed)) for good in (True, False) for passed in (True, False)]
    kappa = float(_kappa(cells))
    # From Jeffreys' prior, since a bootstrap of few disagreements, or none, is far too sure.
    draws = _kappa(np.random.default_rng(0).dirichlet(np.add(cells, 0.5), 4000).T)
    low, high = (float(end) for end in np.quantile(draws, (0.025, 0.975)))
    suggested = _suggestion(pairs, direction) if len(pairs) >= FEWEST_TO_RATE else None
    better = suggested if suggested and suggested[1] > max(kappa, 0.1) + 0.02 else (None, None)
    rating = _rating(len(pairs), kappa, low, says_one_thing=not (varies or (a + c and b + d)))
    shares = (a + d) / len(pairs), (a / (a + b) + d / (c + d)) / 2
    return Agreement(rating, *shares, kappa, (min(low, kappa), max(high, kappa)), Confusion(*cells), *better)


def _rating(labels: int, kappa: float, low: float, says_one_thing: bool) -> Rating:
    if says_one_thing:
        return "useless"
    if labels < FEWEST_TO_RATE or (low <= 0 and kappa >= 0.2):
        return "too_few"
    return "useless" if low <= 0 else "good" if kappa >= 0.6 else "fair" if kappa >= 0.4 else "weak"


def _suggestion(pairs: Sequence[Pair], direction: Direction) -> tuple[float, float]:
    """The best pass score on all labels, and the kappa that choosing one this way reaches on held-out labels."""
    import numpy as np

    scores, good = (np.array(each) for each in zip(*pairs, strict=True))
    choices, fold = np.arange(101) / 100, np.random.default_rng(0).permutation(len(pairs)) % FOLDS

    def cells_of(own: Any) -> Any:
        passed = scores[own, None] >= choices if direction == "higher" else scores[own, None] <= choices
        labels = good[own, None]
        return np.array([(x & y).sum(axis=0) for x in (labels, ~labels) for y in (passed, ~passed)])

    def best(cells: Any) -> int:
        """The middle of those that tie."""
        tied = np.flatnonzero((kappas := _kappa(cells)) >= kappas.max() - 1e-12)
        return int(tied[len(tied) // 2])

    parts = [cells_of(fold == number) for number in range(FOLDS)]
    whole = sum(parts)
    return float(choices[best(whole)]), float(_kappa(sum(part[:, best(whole - part)] for part in parts)))


def rivalry(first: Sequence[Pair], second: Sequence[Pair], pass_score: float, direction: Direction) -> dict[str, Any]:
    """On the same labels: how many only each of the two got right, and McNemar's p-value."""
    rights = [
        [float(good != item_fails(score, pass_score, direction)) for score, good in own] for own in (second, first)
    ]
    change = change_of(list(zip(*rights, strict=True)), "higher")
    return {"only_current_right": change.worse, "only_rival_right": change.better, "p_value": change.p_value}


def corrected_mean(sample: Sequence[tuple[float, float]], judged_mean: float, judged: int) -> tuple[float, Interval]:
    """The mean that labelling all `judged` answers would give, from a random sample of (score, label), with its 95%.

    Prediction-powered inference with the tuned weight, which is the regression estimator of two-phase sampling.
    """
    size, (score_mean, label_mean) = len(sample), (mean(each) for each in zip(*sample, strict=True))
    centred = [(score - score_mean, label - label_mean) for score, label in sample]
    spread = math.fsum(x * x for x, _ in centred)
    weight = min(2, max(0, math.fsum(x * y for x, y in centred) / spread)) if spread > 1e-9 else 0
    # Two more disagreements than were seen, as Agresti and Coull add: a sample can miss the judge's rare errors.
    residual = (math.fsum((y - weight * x) ** 2 for x, y in centred) + _Z**2 / 2) / size
    variance = residual * (1 / size - 1 / judged) + math.fsum(y * y for _, y in centred) / (size - 1) / judged
    centre, half = min(1, max(0, label_mean + weight * (judged_mean - score_mean))), _Z * math.sqrt(variance)
    return centre, (max(0, centre - half), min(1, centre + half))


def cannot_correct(labels: Sequence[float | None]) -> str | None:
    """`labels` are those of the random sample, with None for each that was skipped."""
    given = [label for label in labels if label is not None]
    if len(given) < FEWEST_TO_CORRECT:
        return f"It needs {FEWEST_TO_CORRECT} randomly drawn labels, and there are {len(given)}."
    if len(given) < 0.9 * len(labels):
        return "Over a tenth of the drawn answers were skipped, so the rest are no longer a random sample."
    return "The drawn labels all say the same." if len(set(given)) == 1 else None

"""How often a `delta ≥ 0` criterion fails on a noisy workflow, with and without a confidence. Seeded."""

import random

from qualgate.decisions.tally import Tally  # pyright: ignore[reportMissingImports]
from qualgate.decisions.verdict import Before, Measured, decide, examine  # pyright: ignore[reportMissingImports]
from qualgate.models.policies import Criterion  # pyright: ignore[reportMissingImports]

ROUNDS = 1000
# Each item's chance of a right answer. Both average 0.8.
WORKFLOWS = {"every item flaky": [0.8] * 10, "one item in five flaky": [1] * 7 + [0.5, 0.5, 0]}
CRITERIA = {"delta ≥ 0": {}, "delta ≥ -0.05": {"threshold": -0.05}, "with confidence 0.95": {"confidence": 0.95}}


def scores(chance: random.Random, odds: list[float], drop: float) -> dict[str, float]:
    return {str(item): float(chance.random() < own * (1 - drop / 0.8)) for item, own in enumerate(odds)}


def alarm_rates(odds: list[float], drop: float) -> list[float]:
    chance, alarms = random.Random(0), [0] * len(CRITERIA)
    for _ in range(ROUNDS):
        before, tally = Before(1, "", len(odds), scores(chance, odds, 0)), Tally(len(odds), scores(chance, odds, drop))
        for index, given in enumerate(CRITERIA.values()):
            criterion = Criterion(**{"metric": "m", "mode": "delta", "threshold": 0} | given)
            alarms[index] += (
                decide([examine(Measured("m", "", tally, [criterion], before=before))]).verdict == "degraded"
            )
    return [count / ROUNDS for count in alarms]


if __name__ == "__main__":
    print("workflow", "items", "drop", *CRITERIA, sep=" | ")
    for name, odds in WORKFLOWS.items():
        for items in (100, 500):
            for drop in (0, 0.05, 0.1):
                rates = alarm_rates(odds * (items // 10), drop)
                print(name, items, drop, *(f"{rate:.1%}" for rate in rates), sep=" | ")

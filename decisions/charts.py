"""Where a chart's marks go, as percentages of its width and height."""

from collections.abc import Sequence
from dataclasses import dataclass

from .wording import Report


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Sequence[float], least_span: float = 0) -> "Scale":
        low, high = min(values), max(values)
        room = max(least_span - (high - low), 0) / 2 + (high - low) / 10
        return cls(low - room, high + room) if room else cls(low - 1, high + 1)

    def at(self, value: float) -> float:
        return round(100 * min(1, max(0, (value - self.low) / (self.high - self.low))), 2)

    def down(self, value: float) -> float:
        return round(100 - self.at(value), 2)


def thresholds(report: Report, metric: str) -> list[float]:
    return [c["threshold"] for c in report["checks"] if c["metric"] == metric and c["mode"] == "absolute"]


def score_scale(report: Report, metric: str) -> Scale:
    """From 0 to 1, or as far as the scores go."""
    bins = report["details"][metric]["histogram"]
    return Scale(bins["low"], bins["high"])


def trend(report: Report, metric: str) -> tuple[Scale, list[tuple[float, float, int, float]]]:
    """Earlier runs and this one, each as x, y, its id and its mean."""
    means = [(each["run"], each["mean"]) for each in report["details"][metric]["trend"]]
    means.append((report["id"], report["metrics"][metric]["mean"]))
    whole = score_scale(report, metric)
    scale = Scale.around([*(mean for _, mean in means), *thresholds(report, metric)], (whole.high - whole.low) / 10)
    step = 96 / max(1, len(means) - 1)
    return scale, [(round(2 + index * step, 2), scale.down(mean), run, mean) for index, (run, mean) in enumerate(means)]


def gate_scale(report: Report) -> Scale:
    gates = [check for check in report["checks"] if check["gate"]]
    reach = [max(check["threshold"], check["value"] or 0, *(check["gate"]["interval"] or ())) for check in gates]
    return Scale(0, min(100, 10 * (max(reach) // 10 + 1)))

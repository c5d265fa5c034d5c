"""One metric's scores by the values of a golden set column, and by their own size."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..models.results import Direction
from .statistics import mean, mean_interval

MOST_GROUPS = 12
BINS = 10


def is_category(values: Collection[str]) -> bool:
    """Whether a column is worth a breakdown that nobody asked for."""
    return 2 <= len(set(values)) <= min(MOST_GROUPS, len(values) // 2)


def breakdown(
    cells: Iterable[tuple[str, str]],
    scores: Mapping[str, float],
    baseline: Mapping[str, float],
    direction: Direction,
    from_0_to_1: bool,
) -> list[dict[str, Any]]:
    """`cells` holds each item's key and its value in the column. The worst group comes first."""
    groups: dict[str, list[str]] = {}
    for key, value in cells:
        groups.setdefault(value, []).append(key)
    rows = []
    for value, keys in groups.items():
        scored = [scores[key] for key in keys if key in scores]
        moves = [scores[key] - baseline[key] for key in keys if key in scores and key in baseline]
        figures = {"mean": mean(scored) if scored else None, "interval": mean_interval(scored, from_0_to_1)}
        rows.append(
            {
                "value": value,
                "items": len(keys),
                "scored": len(scored),
                **figures,
                "delta": mean(moves) if moves else None,
            }
        )
    sign = 1 if direction == "higher" else -1
    return sorted(rows, key=lambda row: (row["mean"] is not None, sign * (row["mean"] or 0), row["value"]))


def histogram(scores: Collection[float], from_0_to_1: bool) -> dict[str, Any] | None:
    if not scores:
        return None
    low, high = (0, 1) if from_0_to_1 else (min(0, *scores), max(scores))
    counts, width = [0] * BINS, (high - low) or 1
    for score in scores:
        counts[max(0, min(BINS - 1, int(round((score - low) / width * BINS, 9))))] += 1
    return {"low": low, "high": low + width, "counts": counts}

"""A run's gate checks, summed up by area."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..models.suites import AREAS
from .checks import failure_interval


def areas_of(checks: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """An area fails when any of its metrics does. Its overall rate decides nothing."""
    areas = {}
    for area in AREAS:
        if own := [check for check in checks if check["gate"] and check["gate"]["area"] == area]:
            results = {check["result"] for check in own}
            failed, scored = sum(check["gate"]["failed"] for check in own), sum(check["items"] for check in own)
            areas[area] = {
                "result": next(result for result in ("fail", "undecided", "pass") if result in results),
                "failed": failed,
                "scored": scored,
                "errors": sum(check["gate"]["errors"] for check in own),
                "rate": 100 * failed / scored if scored else None,
                "interval": (ends := failure_interval(failed, scored)) and list(ends),
                "unmet": [check["metric"] for check in own if check["result"] == "fail"],
            }
    return areas

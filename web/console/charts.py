"""The lines of each chart. static/charts.js draws them."""

from datetime import datetime, timedelta
from html import escape
from typing import Any

from ...models.policies import Policy
from .formats import url
from .viewer import Viewer

Chart = dict[str, Any]
# A little more than the longest of each, since clocks change and months differ.
_STEPS = {
    "hour": timedelta(minutes=90),
    "day": timedelta(hours=30),
    "week": timedelta(days=8),
    "month": timedelta(days=32),
}


def _text(name: str) -> str:
    """Plotly reads tags in every label."""
    return escape(name, quote=False)


def policy_chart(trend: dict[str, list[dict[str, Any]]], policy: Policy, viewer: Viewer) -> Chart | None:
    """A metric on another scale, such as latency, is drawn only when its legend is clicked."""
    runs = sorted({point["run"] for points in trend.values() for point in points})
    if len(runs) < 2:
        return None
    shares = {name for name, points in trend.items() if all(0 <= point["mean"] <= 1 for point in points)} or set(trend)
    floors = {each.metric: each.threshold for each in policy.criteria if each.mode == "absolute"}
    lines = []
    for name, points in trend.items():
        by_run = {point["run"]: point for point in points}
        y = [by_run[run]["mean"] if run in by_run else None for run in runs]
        lines.append({"name": _text(name), "y": y, "hidden": name not in shares, "limit": floors.get(name)})
    x = [viewer.say("Run {}", run) for run in runs]
    return {
        "axis": "category",
        "format": ".4f",
        "lines": [line | {"x": x} for line in lines],
        "links": [url("runs", run) for run in runs],
    }


def _with_gaps(points: list[dict[str, Any]], unit: str) -> dict[str, list[Any]]:
    x, y, last = [], [], None
    for point in points:
        at = datetime.fromisoformat(point["at"])
        if last and at - last > _STEPS[unit]:
            x.append((last + (at - last) / 2).strftime("%Y-%m-%d %H:%M"))
            y.append(None)
        x.append((last := at).strftime("%Y-%m-%d %H:%M"))
        y.append(point["mean"])
    return {"x": x, "y": y}


def score_chart(summary: dict[str, Any], viewer: Viewer) -> Chart | None:
    unit, types = summary["unit"], [each for each in summary["types"] if each["trend"]]
    lines = [
        {
            "name": _text(each["type"]) + (" ↓" if each["direction"] == "lower" else ""),
            **_with_gaps(each["trend"], unit),
        }
        for each in types
    ]
    if sum(each["direction"] == summary["direction"] for each in types) > 1:
        lines.append({"name": viewer.say("Overall"), "overall": True, **_with_gaps(summary["trend"], unit)})
    dates = {"hour": "%m-%d %H:%M", "month": "%Y-%m"}.get(unit, "%m-%d")
    times = sorted({at for line in lines for at, mean in zip(line["x"], line["y"], strict=True) if mean is not None})
    return (
        {"axis": "date", "dates": dates, "ticks": times if len(times) < 4 else None, "format": ".1%", "lines": lines}
        if lines
        else None
    )

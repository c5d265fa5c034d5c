"""Two runs, item by item."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, Literal

import sqlalchemy as sa

from ..decisions.statistics import change_of, same, visible_drop
from ..models.errors import NotFound, Refused
from ..models.plan import MetricPlan
from ..models.results import UNFINISHED, Change
from ..models.text import suggestion
from .history import Run, read_run
from .listing import Page, Paging, fields_of
from .measuring import before_in, same_items, tally_of
from .results import results_of
from .site import Site

Shown = dict[str, Any]
Move = Literal["worse", "better", "same"]


def plan_of(run: Run, metric: str) -> MetricPlan:
    return MetricPlan.model_validate(run.plan["metrics"][metric])


def shown_items(connection: sa.Connection, run: Run, metric: str, scores: Mapping[str, float | None]) -> list[Shown]:
    """In the order given. `score` is the item's mean over its repeats, and the rest is of its worst one."""
    found = results_of(connection, run, metric, scores)
    return [found[key].as_json() | {"score": score} for key, score in scores.items() if key in found]


def _ranked(run: Run, metric: str, scores: tuple[Mapping[str, float], ...], move: Move) -> list[str]:
    """Those that moved most come first. Both mappings have the keys of the later run."""
    (before, after), sign = scores, 1 if plan_of(run, metric).direction == "higher" else -1
    if move == "same":
        return sorted(
            (key for key in after if key in before and same(after[key], before[key])), key=lambda key: sign * after[key]
        )
    way = sign if move == "better" else -sign
    gains = {key: gain for key, score in after.items() if (gain := way * (score - before.get(key, score))) > 0}
    return sorted((key for key in gains if not same(after[key], before[key])), key=lambda key: -gains[key])


def _with_before(
    connection: sa.Connection,
    runs: tuple[Run, Run],
    metric: str,
    scores: tuple[Mapping[str, float], ...],
    keys: list[str],
) -> list[Shown]:
    (earlier, later), (before, after) = runs, scores
    old_keys = (same_items(connection, plan_of(earlier, metric), plan_of(later, metric)) if keys else None) or {}
    then = results_of(connection, earlier, metric, [old_keys.get(key, key) for key in keys])
    items = shown_items(connection, later, metric, {key: after[key] for key in keys})
    for each in items:
        key: str = each["key"]
        old = then[old_keys.get(key, key)].as_json()
        each["before"] = {"score": before[key], "answer": old["answer"], "reasoning": old["reasoning"]}
    return items


def moved_items(
    connection: sa.Connection, runs: tuple[Run, Run], metric: str, scores: tuple[Mapping[str, float], ...], most: int
) -> dict[str, list[Shown]]:
    """The items that moved most, each with what it was `before`."""
    if not most:
        return {"worse": [], "better": []}
    worse, better = (_ranked(runs[1], metric, scores, move)[:most] for move in ("worse", "better"))
    items = _with_before(connection, runs, metric, scores, worse + better)
    return {"worse": items[: len(worse)], "better": items[len(worse) :]}


def _finished(site: Site, a: int, b: int) -> tuple[Run, Run]:
    runs = read_run(site, a, with_plan=True), read_run(site, b, with_plan=True)
    for run in runs:
        if run.state in UNFINISHED or not run.plan:
            raise Refused(
                f"Run {run.id} is not finished." if run.state in UNFINISHED else f"Run {run.id} has no scores."
            )
    return runs


def compare_items(site: Site, a: int, b: int, metric: str, move: Move, paging: Paging) -> Page:
    runs = _finished(site, a, b)
    if metric not in runs[1].plan["metrics"]:
        raise NotFound(f"Run {b} has no metric '{metric}'. {suggestion(metric, runs[1].plan['metrics'])}")
    with site.reading() as connection:
        plan = plan_of(runs[1], metric)
        scores = before_in(connection, runs[0], metric, plan).scores, tally_of(connection, b, metric, plan).scores
        page = paging.of(_ranked(runs[1], metric, scores, move))
        return page | {"items": _with_before(connection, runs, metric, scores, page["items"])}


def compare_runs(site: Site, a: int, b: int, most_items: int) -> dict[str, Any]:
    """B against A, on the items that both scored."""
    runs = _finished(site, a, b)
    with site.reading() as connection:
        names = runs[1].plan["metrics"] | runs[0].plan["metrics"]
        metrics = {name: _compare_metric(connection, runs, name, most_items) for name in names}
    heads = (fields_of(run, "id", "policy", "verdict", "revision") for run in runs)
    return dict(zip("ab", heads, strict=True)) | {"metrics": metrics}


def _compare_metric(connection: sa.Connection, runs: tuple[Run, Run], name: str, most_items: int) -> dict[str, Any]:
    def incomparable(cause: str) -> dict[str, Any]:
        nothing = dict.fromkeys((*(field.name for field in fields(Change)), "visible_drop"))
        return nothing | {"problem": cause, "worse_items": [], "better_items": []}

    for run in runs:
        if name not in run.plan["metrics"]:
            return incomparable(f"run {run.id} does not have it")
    metric = plan_of(runs[1], name)
    before = before_in(connection, runs[0], name, metric)
    if before.version != metric.version:
        return incomparable(
            f"its version differs. `qualgate runs rescore {min(run.id for run in runs)}` gives a run to compare"
        )
    after = tally_of(connection, runs[1].id, name, metric).scores
    if not (pairs := [(score, before.scores[key]) for key, score in after.items() if key in before.scores]):
        return incomparable("no item was scored in both runs")
    moved = moved_items(connection, runs, name, (before.scores, after), most_items)
    figures = asdict(change_of(pairs, metric.direction)) | {"visible_drop": visible_drop(after.values(), pairs)}
    return figures | {"problem": None, "worse_items": moved["worse"], "better_items": moved["better"]}

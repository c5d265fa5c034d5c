"""The figures that monitoring reads. They come from the database, so every API process gives the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from ..models.alerts import Delivery
from ..models.results import UNFINISHED
from ..models.tables import alerts, deliveries, means, notices, runs, settings, skips
from .access import visible
from .alerts import visible_alerts
from .leases import SERVE, live_lease
from .site import Site
from .site_values import is_paused
from .standing import latest_finished


@dataclass(frozen=True)
class Figure:
    name: str
    kind: Literal["counter", "gauge"]
    meaning: str
    labels: list[str]
    samples: list[tuple[list[str], float]]


def _queries(site: Site) -> Iterator[tuple[str, Literal["counter", "gauge"], str, sa.Select[*tuple[Any, ...]]]]:
    """The last column of each is the value, and the others are its labels."""

    def counts(*labels: sa.Column[Any], value: Any = sa.func.count()) -> sa.Select[*tuple[Any, ...]]:  # noqa: B008
        return sa.select(*labels, value).group_by(*labels)

    seen, going = visible(site, "suites", runs.c.suite), runs.c.state.in_(UNFINISHED)
    stored = sa.select(settings.c.name).where(settings.c.kind == "policies", settings.c.body.is_not(None))
    latest = seen & latest_finished(runs.c.policy.in_(stored))
    yield "runs", "counter", "Finished runs.", counts(runs.c.policy, runs.c.verdict).where(seen, ~going)
    yield "runs_unfinished", "gauge", "Runs under way.", counts(runs.c.policy, runs.c.state).where(seen, going)
    yield "last_verdict", "gauge", "1 for the latest verdict.", counts(runs.c.policy, runs.c.verdict).where(latest)
    ended = sa.select(runs.c.policy, runs.c.finished_at).where(latest)
    yield "last_run_timestamp_seconds", "gauge", "When the latest run ended.", ended
    of_latest = sa.select(means.c.policy, means.c.metric, means.c.mean).join_from(means, runs).where(latest)
    yield "metric_mean", "gauge", "The means of the latest run, if it was fully scored.", of_latest
    skipped = counts(skips.c.policy, skips.c.trigger, skips.c.reason, value=sa.func.sum(skips.c.count))
    yield "skips", "counter", "Skipped triggers.", skipped.where(visible(site, "suites", skips.c.suite))
    still_open = alerts.c.open_for.is_not(None) & visible_alerts(site)
    yield "alerts_open", "gauge", "Open alerts.", counts(alerts.c.policy, alerts.c.kind).where(still_open)
    unsent = deliveries.c.state.in_((Delivery.PENDING, Delivery.FAILED))
    by_channel = counts(deliveries.c.channel, deliveries.c.state).select_from(deliveries.join(notices).join(alerts))
    by_channel = by_channel.where(unsent, visible_alerts(site))
    yield "notices_unsent", "gauge", "Notices that wait for a channel, or were given up.", by_channel


def _number(value: Any) -> float:
    return value.timestamp() if isinstance(value, datetime) else float(value)


def figures(site: Site) -> list[Figure]:
    found = []
    with site.reading() as connection:
        for name, kind, meaning, query in _queries(site):
            result = connection.execute(query)
            labels = list(result.keys())[:-1]
            samples = [([label or "" for label in row[:-1]], _number(row[-1])) for row in result]
            found.append(Figure(name, kind, meaning, labels, samples))
        paused = is_paused(connection)
    flags = {
        "paused": ("1 while the site is paused.", paused),
        "ready": ("1 when /readyz is.", all(readiness(site).values())),
    }
    return found + [Figure(name, "gauge", meaning, [], [([], int(value))]) for name, (meaning, value) in flags.items()]


def readiness(site: Site) -> dict[str, bool]:
    """`loops` and `prefect` are the word of whichever `serve` leads."""
    try:
        with site.reading() as connection:
            leader = live_lease(site, connection, SERVE)
    except SQLAlchemyError:
        return {"database": False, "loops": False, "prefect": False}
    return {"database": True, "loops": leader is not None, "prefect": bool(leader and leader.info["prefect"])}

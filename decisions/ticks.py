"""When a schedule is due."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim

# Prefect's clock may be a little ahead of this machine's.
EARLY = timedelta(seconds=5)
# How long a tick is left to Prefect's schedule before the poll makes it up.
GRACE = timedelta(seconds=30)
_ON_TIME = timedelta(seconds=60)


def next_tick(expression: str, timezone: str, after: datetime) -> datetime:
    return next(CronSim(expression, after.astimezone(ZoneInfo(timezone)))).astimezone(UTC)


def fired_at(tick: datetime, now: datetime) -> datetime:
    """A tick that is about on time counts from its own minute, or every other one of `*/5` would be too soon."""
    return tick if now - tick <= _ON_TIME else now


def coming_ticks(expression: str, timezone: str, after: datetime, count: int = 3) -> list[datetime]:
    return [tick.astimezone(UTC) for tick in islice(CronSim(expression, after.astimezone(ZoneInfo(timezone))), count)]

"""Time in the statistics: quarter hours as they are stored, and the viewer's hours, days, weeks and months."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

Unit = Literal["hour", "day", "week", "month"]
SLOT_SECONDS = 900


def slot_of(moment: datetime) -> int:
    return int(moment.timestamp()) // SLOT_SECONDS


def unit_for(span: timedelta) -> Unit:
    return "hour" if span.days < 3 else "day" if span.days <= 62 else "week" if span.days <= 366 else "month"


def bucket_of(slot: int, unit: Unit, zone: tzinfo) -> str:
    """Its start, with the offset: the hour that is repeated when clocks go back is two buckets."""
    local = datetime.fromtimestamp(slot * SLOT_SECONDS, UTC).astimezone(zone)
    if unit == "hour":
        return local.replace(minute=0).isoformat()
    day = local.replace(hour=0, minute=0, fold=0)
    return (
        day - timedelta(days=day.weekday()) if unit == "week" else day.replace(day=1) if unit == "month" else day
    ).isoformat()

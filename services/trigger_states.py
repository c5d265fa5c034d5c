"""What is remembered of a policy's triggers between one look and the next."""

from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from ..decisions.ticks import next_tick
from ..models.policies import Policy, cron_expression
from ..models.tables import trigger_states
from .database import upsert
from .listing import Row

Schedule = tuple[str, str]
"""A cron expression and its time zone."""


def stored_schedules(connection: sa.Connection) -> dict[str, Schedule]:
    rows = connection.execute(trigger_states.select().where(trigger_states.c.cron.is_not(None)))
    return {row.policy: (row.cron, row.timezone) for row in rows}


def keep_ticks_in_step(connection: sa.Connection, policies: Mapping[str, Policy], now: datetime) -> None:
    """A schedule that was edited counts from now. One that was not keeps its tick, even a missed one."""
    stored = stored_schedules(connection)
    wanted = {
        name: (cron_expression(policy.triggers.cron), policy.triggers.timezone)
        for name, policy in policies.items()
        if policy.triggers.cron and policy.connected
    }
    rows = [
        {"policy": name, "cron": None, "timezone": None, "next_tick": None} for name in stored.keys() - wanted.keys()
    ]
    for name, (cron, timezone) in wanted.items() - stored.items():
        rows.append({"policy": name, "cron": cron, "timezone": timezone, "next_tick": next_tick(cron, timezone, now)})
    upsert(connection, trigger_states, rows)


def trigger_state(connection: sa.Connection, policy: str) -> Row | None:
    return connection.execute(trigger_states.select().where(trigger_states.c.policy == policy)).first()

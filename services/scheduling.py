"""The schedule trigger. The database says what is due, whether Prefect's schedule or the poll comes to ask."""

import asyncio
from datetime import datetime

import sqlalchemy as sa

from ..decisions import alert_wording
from ..decisions.admission import standing_skip, timing_skip
from ..decisions.ticks import EARLY, GRACE, fired_at, next_tick
from ..models.alerts import AlertKind
from ..models.config import Config
from ..models.errors import CallFailed
from ..models.results import UNFINISHED
from ..models.tables import runs, trigger_states
from ..models.triggers import Skip, SkipCode, Trigger
from .database import lock
from .history import of_policy
from .notices import warn_about_trigger
from .ownership import QUEUE
from .queueing import insert_run, offer_flow_run
from .revisions import read_deployed
from .settings import stored_config
from .site import Site
from .site_values import is_paused
from .skips import record_skip
from .trigger_states import trigger_state


def timed_skip(connection: sa.Connection, config: Config, name: str, trigger: Trigger, at: datetime) -> Skip | None:
    """What keeps a schedule or a change from firing at this time."""
    policy, own = config.policies[name], of_policy(name)
    unfinished = sa.select(runs.c.id).where(own, runs.c.state.in_(UNFINISHED)).limit(1)
    last = sa.select(sa.func.max(runs.c.due_at)).where(own)
    standing = standing_skip(trigger, policy, config.suites[policy.suite], is_paused(connection))
    return standing or timing_skip(policy.triggers, connection.scalar(unfinished), connection.scalar(last), at)


def missed_ticks(site: Site) -> list[str]:
    """The policies whose tick Prefect has not delivered."""
    with site.reading() as connection:
        overdue = trigger_states.c.next_tick <= site.now() - GRACE
        return list(connection.scalars(sa.select(trigger_states.c.policy).where(overdue)))


async def fire_schedule(site: Site, name: str, flow_run_id: str | None = None) -> int | Skip | None:
    """The run, or why there is none; None when no tick is due. However many were missed, they are one."""
    config = await asyncio.to_thread(stored_config, site)
    if name not in config.policies:
        return None
    workflow, no_revision = config.policies[name].workflow, None
    probe = config.workflows[workflow].revision
    if probe and await asyncio.to_thread(_would_run, site, config, name):
        try:
            if (await read_deployed(site, workflow, config.workflows[workflow])).revision is None and probe.id:
                no_revision = Skip(SkipCode.NO_REVISION, "The probe gives no revision.")
        except CallFailed as failure:
            no_revision = Skip(SkipCode.NO_REVISION, f"The revision probe failed: {failure}")
    return await asyncio.to_thread(_fire, site, config, name, no_revision, flow_run_id)


def _due(site: Site, connection: sa.Connection, name: str) -> datetime | None:
    state = trigger_state(connection, name)
    return state.next_tick if state and state.next_tick and state.next_tick <= site.now() + EARLY else None


def _would_run(site: Site, config: Config, name: str) -> bool:
    with site.reading() as connection:
        tick = _due(site, connection, name)
        return bool(tick and not timed_skip(connection, config, name, Trigger.SCHEDULE, fired_at(tick, site.now())))


def _fire(
    site: Site, config: Config, name: str, no_revision: Skip | None, flow_run_id: str | None
) -> int | Skip | None:
    policy = config.policies[name]
    with site.writing() as connection:
        lock(connection, QUEUE)
        state, tick, now = trigger_state(connection, name), _due(site, connection, name), site.now()
        if state is None or tick is None:
            return None
        still = (trigger_states.c.policy == name) & (trigger_states.c.next_tick == tick)
        following = next_tick(state.cron, state.timezone, max(now, tick))
        connection.execute(trigger_states.update().where(still).values(next_tick=following))
        at = fired_at(tick, now)
        if skip := timed_skip(connection, config, name, Trigger.SCHEDULE, at) or no_revision:
            record_skip(site, connection, skip, Trigger.SCHEDULE, (name, policy))
            if skip is no_revision:
                message = alert_wording.no_revision(name, policy.suite)
                warn_about_trigger(site, connection, AlertKind.NO_REVISION, name, policy, message)
            return skip
        run_id = insert_run(site, connection, name, policy, Trigger.SCHEDULE, due_at=at)
        offer_flow_run(site, connection, run_id, flow_run_id)
        return run_id

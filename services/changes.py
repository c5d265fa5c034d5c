"""The change trigger: a run when the workflow's definition is not the one that the policy last measured."""

import asyncio
from datetime import timedelta

import sqlalchemy as sa

from ..decisions import alert_wording
from ..decisions.admission import change_limit_skip
from ..models.alerts import AlertKind, AlertState
from ..models.config import Config
from ..models.errors import CallFailed
from ..models.results import Deployed
from ..models.tables import alerts, runs, trigger_states
from ..models.triggers import Skip, SkipCode, Trigger
from .database import lock, upsert
from .history import of_policy
from .notices import open_alert, resolve_trigger_alert, warn_about_trigger
from .ownership import QUEUE
from .queueing import insert_run
from .revisions import read_deployed
from .scheduling import timed_skip
from .site import Site
from .skips import record_skip
from .trigger_states import trigger_state

# A probe that misses a few polls, as during a restart, wakes nobody.
PROBE_PATIENCE = timedelta(minutes=5)


def watched(config: Config) -> dict[str, list[str]]:
    """By workflow, the policies that run on a change."""
    policies: dict[str, list[str]] = {}
    for name, policy in config.policies.items():
        if policy.triggers.change and policy.connected:
            policies.setdefault(policy.workflow, []).append(name)
    return policies


async def look_for_change(site: Site, config: Config, workflow: str, policies: list[str]) -> None:
    try:
        seen = await read_deployed(site, workflow, config.workflows[workflow].model_copy(update={"retries": 0}))
    except CallFailed as failure:
        seen = Skip(SkipCode.NO_REVISION, f"The revision probe failed: {failure}")
    await asyncio.to_thread(_act, site, config, policies, seen)


def _act(site: Site, config: Config, policies: list[str], seen: Deployed | Skip) -> None:
    with site.writing() as connection:
        lock(connection, QUEUE)
        for name in policies:
            _note_probe(site, connection, config, name, failed=isinstance(seen, Skip))
            if isinstance(seen, Skip):
                record_skip(site, connection, seen, Trigger.CHANGE, (name, config.policies[name]))
            else:
                _compare(site, connection, config, name, seen)


def _note_probe(site: Site, connection: sa.Connection, config: Config, name: str, failed: bool) -> None:
    state, policy, now = trigger_state(connection, name), config.policies[name], site.now()
    since = state.probe_failing_since if state else None
    overdue = since is not None and now - since >= PROBE_PATIENCE
    if failed and overdue:
        message = alert_wording.no_revision(name, policy.suite)
        warn_about_trigger(site, connection, AlertKind.NO_REVISION, name, policy, message)
    elif since and not failed:
        resolve_trigger_alert(site, connection, AlertKind.NO_REVISION, name)
    if since != (new := None if not failed else now if overdue or not since else since):
        upsert(connection, trigger_states, [{"policy": name, "probe_failing_since": new}])


def _compare(site: Site, connection: sa.Connection, config: Config, name: str, seen: Deployed) -> None:
    policy = config.policies[name]
    measured = of_policy(name) & runs.c.definition_hash.is_not(None)
    last = connection.scalar(sa.select(runs.c.definition_hash).where(measured).order_by(runs.c.id.desc()).limit(1))
    if last == seen.definition_hash:
        resolve_trigger_alert(site, connection, AlertKind.CHANGE_PAUSED, name)
        return
    skip = timed_skip(connection, config, name, Trigger.CHANGE, site.now())
    if not skip and not seen.ready:
        skip = Skip(SkipCode.NOT_READY, "The definition has changed, and the workflow is not ready yet.")
    if not skip and (skip := change_limit_skip(policy.triggers, _runs_today(site, connection, name))):  # noqa: SIM102
        if not open_alert(connection, AlertKind.CHANGE_PAUSED, name):
            message = alert_wording.change_paused(name, policy.suite, policy.triggers.change_limit)
            warn_about_trigger(site, connection, AlertKind.CHANGE_PAUSED, name, policy, message)
    if skip:
        record_skip(site, connection, skip, Trigger.CHANGE, (name, policy))
    else:
        # With the hash from the start, so that a run which cannot even begin is not tried again and again.
        insert_run(site, connection, name, policy, Trigger.CHANGE, definition_hash=seen.definition_hash)


def _runs_today(site: Site, connection: sa.Connection, name: str) -> int:
    """Closing the alert about the pause starts the count again."""
    closed = (
        (alerts.c.policy == name) & (alerts.c.kind == AlertKind.CHANGE_PAUSED) & (alerts.c.state == AlertState.CLOSED)
    )
    day_ago = site.now() - timedelta(days=1)
    since = max(day_ago, connection.scalar(sa.select(sa.func.max(alerts.c.ended_at)).where(closed)) or day_ago)
    today = (runs.c.policy == name) & (runs.c.due_at > since) & (runs.c.trigger == Trigger.CHANGE)
    return connection.scalar(sa.select(sa.func.count()).where(today)) or 0

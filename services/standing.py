"""How each policy stands: its latest verdict, its open alerts and its next tick."""

from typing import Any

import sqlalchemy as sa

from ..decisions.access import may
from ..models.results import UNFINISHED
from ..models.tables import alerts, runs, trigger_states
from ..models.triggers import OF_THE_POLICY
from .access import visible
from .listing import fields_of, stamp
from .settings import stored_config
from .site import Site


def latest_finished(policies: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """For each policy's newest run that asked the workflow and ended without being cancelled."""
    ended = runs.c.state.not_in(UNFINISHED) & runs.c.trigger.in_(OF_THE_POLICY) & runs.c.cancelled_by.is_(None)
    return runs.c.id.in_(
        sa.select(sa.func.max(runs.c.id)).where(policies, ended).group_by(runs.c.policy).correlate(None)
    )


def with_standing(site: Site, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    names = [entry["name"] for entry in entries]
    latest = sa.select(runs.c.policy, runs.c.id, runs.c.verdict, runs.c.revision, runs.c.finished_at)
    ticks = sa.select(trigger_states.c.policy, trigger_states.c.next_tick).where(trigger_states.c.policy.in_(names))
    still_open = sa.select(alerts.c.policy, alerts.c.id).where(alerts.c.open_for.is_not(None)).order_by(alerts.c.id)
    with site.reading() as connection:
        rows = connection.execute(
            latest.where(latest_finished(runs.c.policy.in_(names)), visible(site, "suites", runs.c.suite))
        )
        last = {row.policy: fields_of(row, "id", "verdict", "revision", "finished_at") for row in rows}
        next_ticks = {policy: stamp(tick) for policy, tick in connection.execute(ticks)}
        open_alerts: dict[str, list[int]] = {}
        for policy, alert_id in connection.execute(still_open):
            open_alerts.setdefault(policy, []).append(alert_id)
    return [
        entry
        | {"last_run": last.get(name), "next_tick": next_ticks.get(name), "open_alerts": open_alerts.get(name, [])}
        for name, entry in zip(names, entries, strict=True)
    ]


def policies_of(site: Site, workflow: str) -> tuple[list[str], int]:
    """Those that the actor may see, the connected ones first; and how many others there are."""
    config = stored_config(site)
    own = [name for name, policy in config.policies.items() if policy.workflow == workflow]
    seen = [name for name in own if may(site.actor, "read", config.owner("policies", name))]
    return sorted(seen, key=lambda name: not config.policies[name].connected), len(own) - len(seen)

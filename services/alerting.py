"""What a verdict does to its policy's alert. It is committed together with the verdict."""

from typing import Any

import sqlalchemy as sa

from ..decisions import alert_wording
from ..decisions.alerting import not_raised
from ..decisions.loosening import Retrial, lowered, remember
from ..models.alerts import AlertKind, AlertState, Bar, Failure, Remembered, Why
from ..models.plan import MetricPlan, Plan
from ..models.policies import Alerts
from ..models.results import Outcome, Verdict
from ..models.tables import notices, runs
from ..models.triggers import OF_THE_POLICY, Trigger
from .database import lock
from .history import Run, find_run
from .listing import Row
from .measuring import before_in, same_items, tally_of
from .notices import ALERTS, end_alert, open_alert, resolve_trigger_alert, tell_the_warned, update_alert, warn
from .settings import stored_body
from .site import Site

Effect = dict[str, Any]
"""As the run's report gives it: the alert's id, and what became of it."""


def alert_on(
    site: Site, connection: sa.Connection, run: Run, plan: Plan | None, outcome: Outcome, baseline: int | None
) -> Effect | None:
    if run.trigger not in OF_THE_POLICY:
        return None
    lock(connection, ALERTS)
    if run.started_at:
        resolve_trigger_alert(site, connection, AlertKind.NO_REVISION, run.policy)
    alert = open_alert(connection, AlertKind.QUALITY, run.policy)
    if outcome.verdict in (Verdict.DEGRADED, Verdict.INVALID):
        return _raise(site, connection, run, plan, outcome, baseline, alert)
    return _recover(site, connection, run, plan, outcome, alert) if alert and plan else None


def _about(run: Run) -> str:
    return alert_wording.about_run(run.suite, run.id, run.revision or run.wanted_revision)


def _remembered(alert: Row) -> list[Remembered]:
    return [Remembered.model_validate(each) for each in alert.remembered or ()]


def _raise(
    site: Site,
    connection: sa.Connection,
    run: Run,
    plan: Plan | None,
    outcome: Outcome,
    baseline: int | None,
    alert: Row | None,
) -> Effect:
    """By today's alert settings, not those that the run started with."""
    body = stored_body(connection, "policies", run.policy)
    settings = Alerts.model_validate(body.get("alerts", {})) if body else Alerts(enabled=False)
    newer = (runs.c.policy == run.policy) & (runs.c.id > run.id) & (runs.c.trigger == Trigger.DEPLOY)
    newer_run = connection.scalar(sa.select(sa.func.max(runs.c.id)).where(newer))
    codes = [reason.code for reason in outcome.reasons]
    connected = not body or body.get("connected", True)
    if cause := not_raised(settings.enabled, connected, bool(run.cancelled_by), codes, newer_run):
        effect = {"id": None, "outcome": cause}
    else:
        about = {"policy": run.policy, "workflow": run.workflow, "suite": run.suite, "run_id": run.id}
        about["message"] = alert_wording.warning(run.policy, _about(run), outcome)
        alert, why, sent = warn(site, connection, AlertKind.QUALITY, about, settings, outcome.verdict)
        done = "is opened" if why is Why.OPENED else "stays open" + ("" if sent else ", and is within its cooldown")
        effect = {"id": alert.id, "outcome": done}
    if alert and plan and (checks := remember(_remembered(alert), plan, outcome, run.id, baseline)):
        update_alert(connection, alert, remembered=[each.model_dump(mode="json") for each in checks])
    return effect


def _recover(site: Site, connection: sa.Connection, run: Run, plan: Plan, outcome: Outcome, alert: Row) -> Effect:
    causes = lowered(
        _remembered(alert), plan, outcome.checks, lambda bar, failure: _retry(connection, run, plan, bar, failure)
    )
    if not causes:
        message = alert_wording.recovered(run.policy, _about(run), outcome.verdict)
        tell_the_warned(site, connection, alert, Why.RESOLVED, message, run.id, outcome.verdict)
        end_alert(site, connection, alert, AlertState.RESOLVED)
        return {"id": alert.id, "outcome": "is resolved"}
    if causes != alert.held:
        message = alert_wording.held(run.policy, _about(run), causes)
        tell_the_warned(site, connection, alert, Why.HELD, message, run.id, outcome.verdict)
    newest = connection.scalar(sa.select(sa.func.max(notices.c.id)))
    update_alert(
        connection, alert, held=causes, **{"cooldown_after": newest} if outcome.verdict is Verdict.PASS else {}
    )
    return {"id": alert.id, "outcome": f"stays open, because the bar was lowered: {'; '.join(causes)}"}


def _retry(connection: sa.Connection, run: Run, plan: Plan, bar: Bar, failure: Failure) -> Retrial:
    name, metric = bar.metric, plan.metrics[bar.metric]
    then = MetricPlan.model_validate(find_run(connection, failure.run, with_plan=True).plan["metrics"][name])
    scores, lost = tally_of(connection, run.id, name, metric).scores, 0
    if (kept := same_items(connection, then, metric)) is not None:
        scores, lost = {key: score for key, score in scores.items() if key in kept}, then.items - len(kept)
    old = tally_of(connection, failure.run, name, then).scores
    old = old if kept is None else {key: old[was] for key, was in kept.items() if was in old}
    baseline = {}
    if failure.baseline and bar.mode in ("delta", "ratio"):
        baseline = before_in(connection, find_run(connection, failure.baseline, with_plan=True), name, metric).scores
    return Retrial(then.items, lost, scores, baseline, {key: old[key] for key in old.keys() - scores.keys()})

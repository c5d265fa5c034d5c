"""Alerts on a rule's recent mean. They have the life cycle of a policy's."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..decisions.rule_alerts import rule_lowered, rule_state
from ..decisions.wording import describe_check
from ..models.alerts import AlertKind, AlertState, Why
from ..models.config import Config
from ..models.monitoring import Rule, RuleAlert
from ..models.policies import Alerts
from ..models.results import Verdict
from ..models.tables import notices
from ..models.text import short_digest
from ..models.trace_tables import trace_scores
from ..models.traces import ScoreStatus
from .database import lock
from .listing import Row
from .notices import ALERTS, end_alert, open_alert, tell_the_warned, update_alert, warn
from .rule_states import active_since
from .settings import stored_config
from .site import Site


def watch_rules(site: Site) -> None:
    config = stored_config(site)
    for key, rule in config.rules.items():
        if rule.alert and rule.active:
            with site.writing() as connection:
                lock(connection, ALERTS)
                _watch(site, connection, config, key, rule, rule.alert)


def _bar(config: Config, rule: Rule, settings: RuleAlert, versions: list[str]) -> dict[str, Any]:
    evaluator = config.evaluators.get(rule.evaluator or "")
    prompts = evaluator and evaluator.model_dump(include={"prompt", "reasoning_prompt", "score_prompt"})
    what = {"workflow", "evaluator", "metric", "judge", "target", "filters", "mapping"}
    scoring = rule.model_dump(mode="json", include=what)
    return settings.model_dump(exclude={"channels"}) | {
        "scoring": short_digest([scoring, prompts]),
        "versions": versions,
    }


def _watch(site: Site, connection: sa.Connection, config: Config, key: str, rule: Rule, settings: RuleAlert) -> None:
    own, start = trace_scores.c, site.now() - timedelta(seconds=settings.window)
    figures = sa.func.count(own.value), sa.func.count().filter(own.status == ScoreStatus.FAILED), sa.func.avg(own.value)
    recent = own.workflow == rule.workflow, own.created_at >= start, own.rule == key
    completed, failed, mean, last = connection.execute(
        sa.select(*figures, sa.func.max(own.completed_at)).where(*recent)
    ).one()

    def bar() -> dict[str, Any]:
        versions = sa.select(own.version).where(*recent, own.value.is_not(None)).distinct()
        return _bar(config, rule, settings, sorted(connection.scalars(versions)))

    state, alert = rule_state(settings, completed, failed, mean), open_alert(connection, AlertKind.RULE, key)
    demand, value = describe_check({"kind": "criterion", "mode": "absolute", "value": mean, **settings.model_dump()})
    subject, window = f"The rule {key} of {rule.workflow}", f"in the last {settings.window:,.0f} s"
    if state == "pass":
        if alert and last > alert.opened_at:  # Deleting scores, or letting them age, mends nothing.
            _recover(site, connection, alert, bar(), f"{subject} is at {value} {window}")
        return
    if state == "no_data" and not alert and not failed and active_since(connection).get(key, start) > start:
        return  # A new rule gets one whole window to fill.
    verdict = Verdict.DEGRADED if state == "degraded" else Verdict.INVALID
    if alert and not _is_news(site, connection, alert, verdict):
        return
    message = f"{subject} is degraded: {completed:,} scores {window} are at {value}, and need {demand}."
    if state == "no_data":
        message = f"{subject} has no data: {completed:,} scores and {failed:,} failures {window}."
    about = {"policy": key, "workflow": rule.workflow, "suite": "", "message": message, "run_id": None}
    alert, _, _ = warn(site, connection, AlertKind.RULE, about, Alerts(channels=settings.channels), verdict)
    if verdict is Verdict.DEGRADED and alert.remembered is None:
        update_alert(connection, alert, remembered=bar())


def _is_news(site: Site, connection: sa.Connection, alert: Row, verdict: Verdict) -> bool:
    """It is looked at every few seconds, and the same state is noted only as often as the cooldown."""
    last = connection.execute(
        notices.select().where(notices.c.alert_id == alert.id).order_by(notices.c.id.desc()).limit(1)
    ).one()
    first_degraded = verdict is Verdict.DEGRADED and alert.remembered is None
    return first_degraded or site.now() - last.created_at > timedelta(seconds=Alerts().cooldown + 60)


def _recover(site: Site, connection: sa.Connection, alert: Row, bar: dict[str, Any], fact: str) -> None:
    if not (cause := alert.remembered and rule_lowered(alert.remembered, bar)):
        tell_the_warned(
            site, connection, alert, Why.RESOLVED, f"{fact}, and its alert is resolved.", verdict=Verdict.PASS
        )
        end_alert(site, connection, alert, AlertState.RESOLVED)
    elif alert.held != [cause]:
        tell_the_warned(site, connection, alert, Why.HELD, f"{fact}, but its alert stays open: {cause}.")
        update_alert(connection, alert, held=[cause])

"""Alerts on a rule's recent mean. They have the life cycle of a policy's."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..decisions.rule_alerts import OTHER_FLOOR, Window, rule_lowered, rule_state
from ..decisions.wording import describe_check
from ..metrics.rule_inputs import ENDED_IN_ERROR
from ..models.alerts import AlertKind, AlertState, Why
from ..models.config import Config
from ..models.monitoring import Rule, RuleAlert
from ..models.policies import Alerts
from ..models.results import Verdict
from ..models.tables import notices
from ..models.text import short_digest
from ..models.trace_tables import score_texts, trace_scores
from ..models.traces import ScoreStatus
from .database import lock
from .listing import Row
from .notices import ALERTS, end_alert, open_alert, tell_the_warned, update_alert, warn, was_degraded
from .rule_states import active_since
from .settings import stored_config
from .site import Site

_OWN = trace_scores.c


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


def _recent(site: Site, key: str, rule: Rule, settings: RuleAlert) -> sa.ColumnElement[bool]:
    start = site.now() - timedelta(seconds=settings.window)
    return (_OWN.workflow == rule.workflow) & (_OWN.created_at >= start) & (_OWN.rule == key)


def _window(connection: sa.Connection, recent: sa.ColumnElement[bool]) -> Window:
    in_error = sa.exists().where(score_texts.c.score_id == _OWN.id, score_texts.c.detail == ENDED_IN_ERROR)
    failed = sa.case((_OWN.status == ScoreStatus.SKIPPED, in_error), else_=_OWN.status == ScoreStatus.FAILED)
    figures = sa.func.count(_OWN.value), sa.func.count().filter(failed), sa.func.avg(_OWN.value)
    return Window(*connection.execute(sa.select(*figures).where(recent)).one())


def _scored_share(connection: sa.Connection, recent: sa.ColumnElement[bool]) -> list[int]:
    """Scores and matches, up to the first that waits: a skip is often known long before a score."""
    waiting = _OWN.status == ScoreStatus.PENDING
    first = connection.scalar(sa.select(sa.func.min(_OWN.created_at)).where(recent, waiting))
    settled = ~waiting & (_OWN.created_at <= first) if first else sa.true()
    return list(connection.execute(sa.select(sa.func.count(_OWN.value), sa.func.count()).where(recent, settled)).one())


def _watch(site: Site, connection: sa.Connection, config: Config, key: str, rule: Rule, settings: RuleAlert) -> None:
    window = _window(connection, recent := _recent(site, key, rule, settings))

    def bar() -> dict[str, Any]:
        versions = connection.scalars(sa.select(_OWN.version).where(recent, _OWN.value.is_not(None)).distinct())
        return _bar(config, rule, settings, sorted(versions)) | {"scored": _scored_share(connection, recent)}

    def lowered(alert: Row) -> str | None:
        if was_degraded(alert):
            return rule_lowered(alert.remembered, bar())
        floor = settings.model_copy(update=alert.remembered and alert.remembered["floor"])
        missed = rule_state(floor, _window(connection, _recent(site, key, rule, floor))) == "no_data"
        return OTHER_FLOOR if missed else None

    state, alert = rule_state(settings, window), open_alert(connection, AlertKind.RULE, key)
    check = {"kind": "criterion", "mode": "absolute", "value": window.mean, **settings.model_dump()}
    demand, value = describe_check(check)
    subject, lately = f"The rule {key} of {rule.workflow}", f"in the last {settings.window:,.0f} s"
    if state == "pass":
        # Deleting scores, or letting them age, mends nothing.
        if alert and connection.scalar(sa.select(sa.exists().where(recent, _OWN.completed_at > alert.opened_at))):
            _recover(site, connection, alert, lowered(alert), f"{subject} is at {value} {lately}")
        return
    start = site.now() - timedelta(seconds=settings.window)
    if state == "no_data" and not alert and not window.failed and active_since(connection).get(key, start) > start:
        return  # A new rule gets one whole window to fill.
    verdict = Verdict.DEGRADED if state == "degraded" else Verdict.INVALID
    if alert and not _is_news(site, connection, alert, verdict):
        return
    message = f"{subject} is degraded: {window.completed:,} scores {lately} are at {value}, and need {demand}."
    if state == "no_data":
        message = f"{subject} has no data: {window.completed:,} scores and {window.failed:,} failures {lately}."
    about = {"policy": key, "workflow": rule.workflow, "suite": "", "message": message, "run_id": None}
    alert, _, _ = warn(site, connection, AlertKind.RULE, about, Alerts(channels=settings.channels), verdict)
    if verdict is Verdict.DEGRADED and not was_degraded(alert):
        update_alert(connection, alert, remembered=bar())
    elif alert.remembered is None:
        update_alert(connection, alert, remembered={"floor": settings.model_dump(include={"window", "min_count"})})


def _is_news(site: Site, connection: sa.Connection, alert: Row, verdict: Verdict) -> bool:
    """It is looked at every few seconds, and the same state is noted only as often as the cooldown."""
    last = connection.execute(
        notices.select().where(notices.c.alert_id == alert.id).order_by(notices.c.id.desc()).limit(1)
    ).one()
    first_degraded = verdict is Verdict.DEGRADED and not was_degraded(alert)
    return first_degraded or site.now() - last.created_at > timedelta(seconds=Alerts().cooldown + 60)


def _recover(site: Site, connection: sa.Connection, alert: Row, cause: str | None, fact: str) -> None:
    if not cause:
        tell_the_warned(
            site, connection, alert, Why.RESOLVED, f"{fact}, and its alert is resolved.", verdict=Verdict.PASS
        )
        end_alert(site, connection, alert, AlertState.RESOLVED)
    elif alert.held != [cause]:
        tell_the_warned(site, connection, alert, Why.HELD, f"{fact}, but its alert stays open: {cause}.")
        update_alert(connection, alert, held=[cause])

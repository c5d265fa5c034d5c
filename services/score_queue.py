"""Pending trace scores as a queue that any number of processes share."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from ..models.config import Config
from ..models.trace_tables import judge_spend, score_texts, trace_scores
from ..models.traces import ScoreStatus
from .database import lock, upsert
from .leases import LEASE
from .listing import Row
from .settings import stored_config, stored_settings
from .site import Site
from .site_values import is_paused

MOST_TRIES = 5


def budgets_left(site: Site, connection: sa.Connection, config: Config) -> dict[str, tuple[int, int]]:
    """For each workflow that has a budget: what is spent today, and what is left."""
    budgets = {name: each.traces.daily_budget for name, each in config.workflows.items() if each.traces.daily_budget}
    rows = connection.execute(judge_spend.select().where(judge_spend.c.day == f"{site.now():%F}")) if budgets else ()
    spent = {row.workflow: row.scores for row in rows}
    return {name: (spent.get(name, 0), max(0, budget - spent.get(name, 0))) for name, budget in budgets.items()}


def over_budget(site: Site, connection: sa.Connection, config: Config) -> list[str]:
    return [name for name, (_, left) in budgets_left(site, connection, config).items() if not left]


def _judged(config: Config) -> set[str]:
    return {
        key
        for key, rule in config.all_rules().items()
        if rule.metric_settings()[0] in ("judge", "embedding_similarity")
    }


def _due(site: Site, connection: sa.Connection, config: Config) -> sa.ColumnElement[bool]:
    if is_paused(connection):
        return sa.false()
    spent = over_budget(site, connection, config)
    held = trace_scores.c.workflow.in_(spent) & trace_scores.c.rule.in_(_judged(config)) if spent else sa.false()
    return (trace_scores.c.due_at <= site.now()) & ~held


def count_due(site: Site, most: int) -> int:
    with site.reading() as connection:
        due = sa.select(trace_scores.c.id).where(_due(site, connection, stored_settings(connection).config)).limit(most)
        return connection.scalar(sa.select(sa.func.count()).select_from(due.subquery())) or 0


def has_limited_judge(site: Site) -> bool:
    """Each process keeps a judge's `rate` and `concurrency` by itself, so a second one would double them."""
    return any(judge.rate or judge.concurrency for judge in stored_config(site).judges.values())


def is_being_drained(site: Site) -> bool:
    held = (trace_scores.c.due_at > site.now()) & trace_scores.c.claim.is_not(None)
    with site.reading() as connection:
        return bool(connection.scalar(sa.select(trace_scores.c.id).where(held).limit(1)))


def claim(site: Site, token: str, most: int) -> Sequence[Row]:
    with site.writing() as connection:
        lock(connection, "score queue")
        config = stored_settings(connection).config
        own = (trace_scores.c[name] for name in ("id", "workflow", "rule", "direction", "tries"))
        query = sa.select(*own, score_texts.c.inputs).join_from(trace_scores, score_texts)
        rows = connection.execute(
            query.where(_due(site, connection, config)).order_by(trace_scores.c.due_at).limit(most)
        )
        budgets, judged, spending, taken = budgets_left(site, connection, config), _judged(config), Counter[str](), []
        for row in rows.all():
            if row.workflow in budgets and row.rule in judged:
                if spending[row.workflow] >= budgets[row.workflow][1]:
                    continue
                spending[row.workflow] += 1
            taken.append(row)
        day = f"{site.now():%F}"
        upsert(
            connection,
            judge_spend,
            [{"workflow": w, "day": day, "scores": budgets[w][0] + n} for w, n in spending.items()],
        )
        claimed = trace_scores.update().where(trace_scores.c.id.in_([row.id for row in taken]))
        connection.execute(claimed.values(claim=token, due_at=site.now() + LEASE))
    return taken


def renew(site: Site, token: str, ids: Collection[int]) -> None:
    with site.writing() as connection:
        own = trace_scores.c.id.in_(ids) & (trace_scores.c.claim == token)
        connection.execute(trace_scores.update().where(own).values(due_at=site.now() + LEASE))


def finish(site: Site, token: str, results: Sequence[tuple[Row, dict[str, Any], dict[str, Any]]]) -> None:
    """Each is a claimed score, its new values and its new texts. One whose claim was lost is dropped."""
    now = site.now()
    with site.writing() as connection:
        ours = trace_scores.c.id.in_([row.id for row, _, _ in results]) & (trace_scores.c.claim == token)
        held, scores, texts = (
            set(connection.scalars(sa.select(trace_scores.c.id).where(ours).with_for_update())),
            [],
            [],
        )
        for row, values, said in (each for each in results if each[0].id in held):
            again = values["status"] == ScoreStatus.FAILED and row.tries + 1 < MOST_TRIES
            ending = {
                "tries": row.tries + 1,
                "claim": None,
                "due_at": now + timedelta(minutes=4**row.tries) if again else None,
            }
            done = {"completed_at": now if values["status"] == ScoreStatus.COMPLETED else None}
            scores.append(values | ending | done | {"own_id": row.id})
            texts.append(said | {"own_id": row.id})
        if scores:
            connection.execute(trace_scores.update().where(trace_scores.c.id == sa.bindparam("own_id")), scores)
            connection.execute(score_texts.update().where(score_texts.c.score_id == sa.bindparam("own_id")), texts)

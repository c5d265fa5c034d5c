"""What can be labelled: the answers that a suite's metric scored, or a rule."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

import sqlalchemy as sa

from ..decisions.checks import DEFAULT_PASS_SCORE, gate_for
from ..metrics.base import Library
from ..metrics.registry import build_metric
from ..metrics.rule_inputs import Scoring, sample_of
from ..models.access import GroupRole
from ..models.config import Config
from ..models.errors import BadInput, NotFound
from ..models.items import Answer, Item
from ..models.results import Direction, Status
from ..models.tables import labels, runs
from ..models.text import short_digest
from ..models.trace_tables import score_texts, trace_scores
from ..models.traces import ScoreStatus
from ..models.triggers import APART
from .access import require
from .history import Run, find_run
from .planning import version_of
from .results import Result, first_results, results_among
from .settings import stored_settings
from .site import Site

DRAWN_FROM = timedelta(days=7)
_S = trace_scores.c
_MOVED = sa.type_coerce(runs.c.rechecks, sa.Text).contains('"moved":true')


@dataclass(frozen=True)
class Scored:
    id: str
    answer_key: str
    item: Item
    answer: Answer
    score: float
    reasoning: str | None
    version: str
    score_id: int | None = None


class Subject(Protocol):
    """`population` says what is drawn from: a run, or the week of traces up to a moment."""

    name: str
    metric: tuple[str, dict[str, Any]]
    direction: Direction
    pass_score: float
    version: str | None
    population: dict[str, Any]

    def first(self, count: int, worst: bool = False) -> list[Scored]:
        """In an order that is random but fixed, or the worst first."""
        ...

    def find(self, ids: Collection[str]) -> dict[str, Scored]: ...

    def latest(self, found: Collection[Scored]) -> list[Scored]:
        """The same answers, with today's score where there is one."""
        ...


class MetricSubject:
    def __init__(self, connection: sa.Connection, suite: str, metric: str, run: Run, pass_score: float) -> None:
        self._connection, self._suite, self._metric, self._run = connection, suite, metric, run
        plan, summary = run.plan["metrics"][metric], run.outcome["metrics"][metric]
        self.name, self.metric, self.pass_score = (
            f"metrics/{suite}/{metric}",
            (plan["type"], plan["settings"]),
            pass_score,
        )
        self.direction: Direction = plan["direction"]
        self.version: str | None = plan["version"]
        self.population = {"run": run.id, "scores": summary["scored"], "mean": summary["mean"]}

    def _scored(self, run: Run, result: Result) -> Scored:
        row, answer = result.row, result.answer()
        key = short_digest([result.key, answer.text, answer.contexts, answer.history])
        version = run.plan["metrics"][self._metric]["version"]
        return Scored(f"r{run.id}-{result.key}-{row.repeat}", key, result.item, answer, row.value, row.detail, version)

    def _among(self, run: Run, keys: list[str]) -> list[Scored]:
        results = results_among(self._connection, run, self._metric, keys).values()
        return [self._scored(run, each) for each in results if each.row.status == Status.SCORED]

    def first(self, count: int, worst: bool = False) -> list[Scored]:
        return [
            self._scored(self._run, each)
            for each in first_results(self._connection, self._run, self._metric, count, worst)
        ]

    def find(self, ids: Collection[str]) -> dict[str, Scored]:
        by_run: dict[int, list[str]] = {}
        for parts in filter(None, (re.fullmatch(r"r([0-9]{1,9})-([0-9a-f]{16})-[0-9]+", each) for each in ids)):
            by_run.setdefault(int(parts[1]), []).append(parts[2])
        own = self._connection.execute(runs.select().where(runs.c.id.in_(by_run), runs.c.suite == self._suite)).all()
        found = (
            each
            for run in own
            if run.plan and self._metric in run.plan["metrics"]
            for each in self._among(run, by_run[run.id])
        )
        return {each.id: each for each in found if each.id in ids}

    def latest(self, found: Collection[Scored]) -> list[Scored]:
        others = [each.id.split("-")[1] for each in found if not each.id.startswith(f"r{self._run.id}-")]
        now = {each.answer_key: each for each in self._among(self._run, others)}
        moves = sa.select(sa.func.max(runs.c.id)).where(runs.c.suite == self._suite, runs.c.id <= self._run.id, _MOVED)
        moved = (self._connection.scalar(moves) or 0) if others else 0
        # What a judge scored before it moved is another version's, though its name is the same.
        kept = (each if int(each.id[1:].partition("-")[0]) >= moved else replace(each, version="") for each in found)
        return [now.get(each.answer_key, each) for each in kept]


class RuleSubject:
    def __init__(self, connection: sa.Connection, config: Config, key: str, anew: bool) -> None:
        rule, self._connection = config.all_rules()[key], connection
        self.name, self.metric = f"rules/{rule.workflow}/{key}", rule.metric_settings()
        self.pass_score = DEFAULT_PASS_SCORE
        self._own = _S.workflow == rule.workflow, _S.rule == key, _S.status == ScoreStatus.COMPLETED
        newest = connection.execute(
            trace_scores.select().where(*self._own).order_by(_S.created_at.desc()).limit(1)
        ).first()
        if newest is None:
            raise NotFound(f"The rule '{key}' has no scores to label yet.")
        self.direction: Direction = newest.direction
        self.version: str | None = newest.version
        last = (
            sa.select(labels.c.id).join(trace_scores).where(labels.c.subject == self.name, _S.version == self.version)
        )
        drawn = [] if anew else [int(each.rpartition("-")[2]) for each in connection.scalars(last)]
        self._end = max(drawn, default=0) or int(newest.completed_at.timestamp()) + 1
        end = datetime.fromtimestamp(self._end, UTC)
        start = min(end, newest.created_at) - DRAWN_FROM
        self._drawn = *self._own, _S.version == self.version, _S.completed_at < end, _S.created_at >= start
        count, mean = connection.execute(sa.select(sa.func.count(), sa.func.avg(_S.value)).where(*self._drawn)).one()
        self.population = {"until": end.isoformat(), "scores": count, "mean": mean}

    def _load(self, wanted: dict[str, int]) -> dict[str, Scored]:
        query = sa.select(_S.id, _S.value, _S.version, score_texts.c.inputs, score_texts.c.detail).join_from(
            trace_scores, score_texts
        )
        numbers = list(wanted.values())
        parts = (query.where(*self._own, _S.id.in_(numbers[n : n + 1000])) for n in range(0, len(numbers), 1000))
        rows = {row.id: row for part in parts for row in self._connection.execute(part)}
        return {
            name: Scored(name, str(row.id), *sample_of(row.inputs), row.value, row.detail, row.version, row.id)
            for name, number in wanted.items()
            if (row := rows.get(number))
        }

    def first(self, count: int, worst: bool = False) -> list[Scored]:
        scattered = sa.cast(_S.id, sa.BigInteger) * 1_327_217_885 % 2_147_483_647
        order = scattered * scattered % 2_147_483_647  # Squared, or every so-manieth score would be drawn.
        by_score = [_S.value.asc() if self.direction == "higher" else _S.value.desc()] if worst else []
        numbers = self._connection.scalars(
            sa.select(_S.id).where(*self._drawn).order_by(*by_score, order, _S.id).limit(count)
        )
        return list(self._load({f"s{number}-{self._end}": number for number in numbers}).values())

    def find(self, ids: Collection[str]) -> dict[str, Scored]:
        named = filter(None, (re.fullmatch(r"s([0-9]{1,9})-(0|[12][0-9]{9})", each) for each in ids))
        return self._load({parts[0]: int(parts[1]) for parts in named})

    def latest(self, found: Collection[Scored]) -> list[Scored]:
        return list(found)


def metric_subject(connection: sa.Connection, run: Run, metric: str) -> MetricSubject:
    gate = run.plan["metrics"][metric]["gate"]
    return MetricSubject(connection, run.suite, metric, run, gate["pass_score"] if gate else DEFAULT_PASS_SCORE)


def find_subject(
    site: Site, connection: sa.Connection, name: str, role: GroupRole, run_id: int | None = None, anew: bool = False
) -> Subject:
    """`name` is metrics/SUITE/METRIC or rules/RULE. A metric's answers are those of this run, or of its latest."""
    kind, *parts = name.split("/")
    config = stored_settings(connection).config
    if kind == "rules" and len(parts) == 1:
        rule = config.all_rules().get(parts[0])
        require(site, connection, role, "workflows", rule.workflow if rule else "", f"the rule '{parts[0]}'")
        if rule is None:
            raise NotFound(f"There is no rule '{parts[0]}'.")
        return RuleSubject(connection, config, parts[0], anew)
    if kind != "metrics" or len(parts) != 2:
        raise BadInput("Name what is labelled as metrics/SUITE/METRIC or rules/RULE.")
    suite, metric = parts
    require(site, connection, role, "suites", suite)
    own = (
        runs.c.suite == suite,
        runs.c.outcome.is_not(None),
        runs.c.id == run_id if run_id else runs.c.trigger.not_in(APART),
    )
    for row in connection.execute(
        sa.select(runs.c.id, runs.c.outcome).where(*own).order_by(runs.c.id.desc()).limit(50)
    ).all():
        if row.outcome.get("metrics", {}).get(metric, {}).get("scored"):
            subject = metric_subject(connection, find_run(connection, row.id, with_plan=True), metric)
            if subject.metric[0] == "latency":
                raise BadInput(f"'{metric}' is measured, not judged, so there is nothing to label.")
            if not run_id and suite in config.suites and metric in config.suites[suite].metrics:
                gate = gate_for(config.suites[suite], metric)
                subject.pass_score = gate.pass_score if gate else DEFAULT_PASS_SCORE
            return subject
    raise NotFound(f"No run of the suite '{suite}' has scores of '{metric}' to label yet.")


def has_changed(site: Site, config: Config, subject: Subject) -> bool:
    """Whether the settings now make another version than the one that gave its scores."""
    kind, owner, key = subject.name.split("/")
    library = Library(site.folder, config.judges, config.evaluators)
    try:
        if kind == "rules":
            return Scoring(key, config.all_rules()[key], library).version != subject.version
        entry = config.suites[owner].metrics[key]
        return version_of(entry.type, build_metric(entry.type, entry.model_extra or {}, library)) != subject.version
    except (KeyError, BadInput):  # It is gone, or its model's name is a variable that is not set here.
        return False

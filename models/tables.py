"""The database. A change here needs a migration, and a new `REVISION`."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from .text import storable, to_json

REVISION = "0001"


class Prose(sa.TypeDecorator[str]):
    """Text from outside."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


class Json(sa.TypeDecorator[Any]):
    """Kept as text: nothing queries inside it, and PostgreSQL's jsonb would reorder keys and refuse NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(to_json(value))

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator[datetime]):
    """Stored as UTC without a zone, the one form that both databases keep alike."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, default=0)


def _key(name: str, kind: Any, *more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, primary_key=True, autoincrement=False)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

settings = sa.Table(
    "settings",
    metadata,
    _key("kind", sa.Text),
    _key("name", sa.Text),
    sa.Column("body", Json),  # Null once the entry is removed.
    sa.Column("applied", Json),  # The entry as the file last gave it; null if it never came from the file.
    _required("updated_at", Moment),
)

golden_sets = sa.Table(
    "golden_sets",
    metadata,
    _key("version", sa.Text),
    _required("size", sa.Integer),
    _required("column_names", Json),
    _required("created_at", Moment),
)

golden_items = sa.Table(
    "golden_items",
    metadata,
    _key("version", sa.Text, sa.ForeignKey("golden_sets.version")),
    _key("item", sa.Text),
    _required("position", sa.Integer),
    _required("body", Json),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("policy", sa.Text),
    _required("workflow", sa.Text),
    _required("suite", sa.Text),
    _required("trigger", sa.Text),
    _required("state", sa.Text),
    _required("verdict", sa.Text),
    _required("use_cache", sa.Boolean),
    sa.Column("source_id", sa.ForeignKey("runs.id")),  # Of a rescore: the run that asked for its answers.
    sa.Column("baseline_id", sa.ForeignKey("runs.id")),
    sa.Column("wanted_revision", Prose),
    sa.Column("revision", Prose),
    sa.Column("definition_hash", sa.Text),
    # The workflow's name while this run scores it: one run at a time, across all processes.
    sa.Column("scoring", sa.Text, unique=True),
    # Grows whenever the run is taken from its holder. Every write names the attempt that it belongs to.
    _counter("attempt"),
    _counter("deaths"),
    sa.Column("holder", Json),
    sa.Column("lease_until", Moment),
    sa.Column("flow_run_id", sa.Text),
    _counter("answers_total"),
    _counter("answers_done"),
    _counter("answers_resumed"),  # How many were stored when it last resumed.
    _counter("scores_total"),
    _counter("scores_done"),
    sa.Column("fully_scored", sa.Boolean, nullable=False, default=False),
    sa.Column("fully_checked", sa.Boolean, nullable=False, default=False),
    _required("created_at", Moment),
    sa.Column("started_at", Moment),
    sa.Column("active_at", Moment),  # When its process last wrote.
    sa.Column("finished_at", Moment),
    sa.Column("outcome", Json),
    sa.Column("plan", Json),
    sa.Index(None, "policy", "id"),
    sa.Index(None, "state"),
    sa.Index(None, "source_id"),
    sqlite_autoincrement=True,
)

answers = sa.Table(
    "answers",
    metadata,
    _key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    _key("item", sa.Text),
    _key("repeat", sa.Integer),
    sa.Column("text", Prose),
    sa.Column("documents", Json),
    sa.Column("history", Json),
    sa.Column("seconds", sa.Double),
    sa.Column("model", Prose),
    sa.Column("error", Prose),
)

scores = sa.Table(
    "scores",
    metadata,
    _key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    _key("metric", sa.Text),
    _key("item", sa.Text),
    _key("repeat", sa.Integer),
    _required("status", sa.Text),
    sa.Column("value", sa.Double),
    sa.Column("detail", Prose),  # The reasoning behind a score, or the cause of an error.
    _required("calls", sa.Integer),
    _required("cached", sa.Integer),
    _required("input_tokens", sa.Integer),
    _required("output_tokens", sa.Integer),
    sa.Column("cost", sa.Double),
)

# The means of fully scored runs, where a query can reach them.
means = sa.Table(
    "means",
    metadata,
    _key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    _key("metric", sa.Text),
    _required("policy", sa.Text),
    _required("version", sa.Text),
    _required("golden_version", sa.Text),
    _required("mean", sa.Double),
    sa.Index(None, "policy", "metric", "version", "golden_version", "mean"),
)

acceptances = sa.Table(
    "acceptances",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _required("policy", sa.Text),
    sa.Column("run_id", sa.ForeignKey("runs.id"), nullable=False),
    _required("newest_run_id", sa.Integer),  # The policy's newest finished run at that time.
    _required("created_at", Moment),
    sa.Index(None, "policy", "id"),
)

judge_cache = sa.Table(
    "judge_cache",
    metadata,
    _key("key", sa.Text),
    _required("value", sa.Double),
    sa.Column("reasoning", Prose),
    _required("created_at", Moment),
    sa.Index(None, "created_at"),
)

leases = sa.Table(
    "leases",
    metadata,
    _key("name", sa.Text),
    _required("holder", Json),
    _required("until", Moment),
    sa.Column("info", Json),
)

"""Trace scores in figures, as a list and as a file. Every figure is SQL over all the rows that it is about."""

import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import Field

from ..clients.deploy_events import Time
from ..decisions.periods import SLOT_SECONDS, Unit, bucket_of, slot_of, unit_for
from ..models.errors import BadInput, NotFound
from ..models.fields import Settings
from ..models.policies import TimeZone
from ..models.tables import settings
from ..models.text import to_json
from ..models.trace_tables import score_texts, trace_scores
from ..models.traces import ScoreStatus
from .access import owner_of, require, visible
from .audit import audit, audit_export
from .exporting import as_cell
from .listing import Listing, Page, Paging, Row, fields_of, stamp
from .score_queue import budgets_left
from .settings import stored_settings
from .site import Site

_S = trace_scores.c
_COLUMNS = ("id", "workflow", "trace_id", "span_id", "user_id", "session_id", "message_id", "model", "judge_model")
_COLUMNS += ("name", "score", "status", "reasoning", "error", "created_at", "completed_at")
_STORED = [name for name in _COLUMNS if name not in ("reasoning", "error")]
_DETAILS = (
    "rule",
    "direction",
    "version",
    "inputs",
    "matched_question",
    "input_tokens",
    "output_tokens",
    "cost",
    "tries",
)
_WITH_TEXTS = sa.select(
    trace_scores, _S.value.label("score"), score_texts.c.inputs, score_texts.c.detail, score_texts.c.matched_question
).outerjoin_from(trace_scores, score_texts)  # Every score has them. An outer join is left out of a count.


class Scope(Settings):
    workflow: str | None = None
    period: Literal["1", "7", "30", "all"] = "7"
    """Days."""
    since: Time | None = None
    until: Time | None = None
    model: list[str] = Field(default_factory=list)
    type: list[str] = Field(default_factory=list)
    """Score names."""
    status: ScoreStatus | None = None
    """It narrows the list and the export, never the figures."""
    unit: Unit | None = None
    timezone: TimeZone = "UTC"

    def start(self, now: datetime) -> datetime | None:
        if self.since and self.until and self.since >= self.until:
            raise BadInput("since must be before until.")
        return self.since or (None if self.period == "all" else (self.until or now) - timedelta(days=int(self.period)))


def _within(
    site: Site, connection: sa.Connection, scope: Scope, start: datetime | None, end: datetime | None
) -> list[Any]:
    if scope.workflow is not None:
        require(site, connection, "read", "workflows", scope.workflow)
        if not owner_of(connection, "workflows", scope.workflow):
            raise NotFound(f"There is no workflow '{scope.workflow}'.")
    which = [visible(site, "workflows", _S.workflow) if scope.workflow is None else _S.workflow == scope.workflow]
    which += [_S.created_at >= start] if start else []
    which += [_S.created_at < end] if end else []
    return which + [column.in_(values) for column, values in ((_S.model, scope.model), (_S.name, scope.type)) if values]


class _Group(NamedTuple):
    workflow: str
    slot: int
    name: str
    direction: str
    status: str
    model: str | None
    rows: int
    scored: int
    summed: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None


def _mean(rows: list[_Group]) -> float | None:
    count = sum(row.scored for row in rows)
    return math.fsum(row.summed or 0 for row in rows) / count if count else None


def _by_slots(
    site: Site, connection: sa.Connection, scope: Scope, start: datetime | None, end: datetime | None
) -> list[Any]:
    """The rows of `_within`, asked for in the way that the index of statistics answers."""
    which = _within(site, connection, scope, None, None)
    if scope.workflow is None:
        which.append(_S.workflow.in_(sa.select(settings.c.name).where(settings.c.kind == "workflows")))
    # Only the first and the last slot can hold rows from outside.
    if start:
        which += [_S.slot >= slot_of(start), (_S.slot > slot_of(start)) | (_S.created_at >= start)]
    if end:
        which += [_S.slot <= slot_of(end), (_S.slot < slot_of(end)) | (_S.created_at < end)]
    return which


def _grouped(connection: sa.Connection, which: list[Any]) -> list[_Group]:
    by = [_S[name] for name in _Group._fields[:6]]
    sums = (sa.func.sum(_S[name]) for name in ("value", "input_tokens", "output_tokens", "cost"))
    query = sa.select(*by, sa.func.count(), sa.func.count(_S.value), *sums).where(*which).group_by(*by)
    return list(map(_Group._make, connection.execute(query).all()))


def _by(rows: list[_Group], key: Callable[[_Group], Any]) -> dict[Any, list[_Group]]:
    groups: dict[Any, list[_Group]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def summarise_scores(site: Site, scope: Scope) -> dict[str, Any]:
    """`mean` is of the scores where higher is better, unless there are only the other kind. The two are never mixed."""
    now = site.now()
    start, end = scope.start(now), scope.until or now
    with site.reading() as connection:
        rows = _grouped(connection, _by_slots(site, connection, scope, start, scope.until))
        earlier = (
            _grouped(connection, _by_slots(site, connection, scope, start - (end - start), start)) if start else []
        )
        budget = budgets_left(site, connection, stored_settings(connection).config).get(scope.workflow or "")
    done = [row for row in rows if row.scored]
    direction = "lower" if done and all(row.direction == "lower" for row in done) else "higher"
    main = [row for row in done if row.direction == direction]
    mean, before = _mean(main), _mean([row for row in earlier if row.direction == direction])
    first = start or datetime.fromtimestamp(min((row.slot for row in rows), default=0) * SLOT_SECONDS, UTC)
    unit, zone = scope.unit or unit_for(end - first), ZoneInfo(scope.timezone)
    buckets = {slot: bucket_of(slot, unit, zone) for slot in sorted({row.slot for row in done})}

    def line(own: list[_Group]) -> list[dict[str, Any]]:
        """A bucket with no score has no point."""
        groups = _by(sorted(own, key=lambda row: row.slot), lambda row: buckets[row.slot])
        return [
            {"at": at, "mean": _mean(group), "count": sum(row.scored for row in group)} for at, group in groups.items()
        ]

    def kind(name: str, way: str, own: list[_Group]) -> dict[str, Any]:
        used = {key: sum(getattr(row, key) or 0 for row in own) for key in ("input_tokens", "output_tokens", "cost")}
        scored = [row for row in own if row.scored]
        return {
            "type": name,
            "direction": way,
            "count": sum(row.scored for row in own),
            "mean": _mean(own),
            **used,
            "trend": line(scored),
        }

    models = [
        {"model": model, "direction": way, "count": sum(row.scored for row in own), "mean": _mean(own)}
        for (model, way), own in _by(done, lambda row: (row.model, row.direction)).items()
    ]
    return {
        "total": sum(row.rows for row in rows),
        **{status.value: sum(row.rows for row in rows if row.status == status) for status in ScoreStatus},
        "mean": mean,
        "direction": direction,
        "change": None if mean is None or before is None else mean - before,
        "since": stamp(start),
        "until": stamp(end),
        "unit": unit,
        "trend": line(main),
        "types": [
            kind(name, way, own)
            for (name, way), own in sorted(_by(rows, lambda row: (row.name, row.direction)).items())
        ],
        "models": sorted(
            models, key=lambda each: (each["direction"] != direction, -each["count"], each["model"] or "")
        ),
        "budget": budget and {"spent": budget[0], "left": budget[1], "paused": not budget[1]},
    }


def shown_score(row: Row, whole: bool = True) -> dict[str, Any]:
    shown = fields_of(row, *_STORED) | {"reasoning": None, "error": None}
    shown["reasoning" if shown["status"] == ScoreStatus.COMPLETED else "error"] = row.detail
    return shown | fields_of(row, *_DETAILS) if whole else shown


_LISTING = Listing(
    _WITH_TEXTS,
    [_S.created_at.desc(), _S.id.desc()],
    ("trace_id", "user_id", "session_id", "detail"),
    ("score", "created_at", "name"),
    shown_score,
)


def _listed(site: Site, connection: sa.Connection, scope: Scope) -> list[Any]:
    which = _within(site, connection, scope, scope.start(site.now()), scope.until)
    return which + ([_S.status == scope.status] if scope.status else [])


def list_scores(site: Site, scope: Scope, paging: Paging) -> Page:
    with site.reading() as connection:
        seen = None if scope.workflow else visible(site, "workflows", _S.workflow)
        return _LISTING.page(connection, paging, _listed(site, connection, scope), seen)


def scores_of_trace(connection: sa.Connection, workflow: str, trace_id: str) -> list[dict[str, Any]]:
    rows = connection.execute(_WITH_TEXTS.where(_S.workflow == workflow, _S.trace_id == trace_id).order_by(_S.id))
    return [shown_score(row) for row in rows]


def export_scores(site: Site, scope: Scope, as_csv: bool, search: str = "") -> Iterator[str]:
    """In pieces, as it is read. A refusal comes at once, before the first."""
    with site.reading() as connection:
        query = _LISTING.found(search).where(*_listed(site, connection, scope)).order_by(_S.created_at)
    audit_export(site, f"scores of {scope.workflow or 'all workflows'}")
    if as_csv:
        query = query.with_only_columns(*(column for column in query.selected_columns if column.name != "inputs"))
    return streamed(site, query, lambda row: shown_score(row, not as_csv), _COLUMNS if as_csv else None)


def streamed(
    site: Site, query: Any, present: Callable[[Row], dict[str, Any]], columns: Sequence[str] | None
) -> Iterator[str]:
    """As CSV with these columns, or else as a JSON list."""
    yield f"\ufeff{','.join(columns)}\r\n" if columns else "["
    with site.reading() as connection, connection.execute(query.execution_options(yield_per=1000)) as result:
        for index, part in enumerate(result.partitions()):
            if columns:
                csv.writer(text := io.StringIO()).writerows(
                    [as_cell(each[name]) for name in columns] for each in map(present, part)
                )
                yield text.getvalue()
            else:
                yield ("," if index else "") + ",".join(f"\n{to_json(present(row))}" for row in part)
    yield "" if columns else "]\n"


def mend_failed(site: Site, workflow: str, ids: list[int] | None, delete: bool) -> int:
    """Try failed scores again, or delete them: these, or all of the workflow's."""
    which = (
        (_S.workflow == workflow) & (_S.status == ScoreStatus.FAILED) & (sa.true() if ids is None else _S.id.in_(ids))
    )
    again = {"status": ScoreStatus.PENDING, "tries": 0, "claim": None, "due_at": site.now()}
    with site.writing() as connection:
        require(site, connection, "write", "workflows", workflow)
        count = connection.execute(
            trace_scores.delete().where(which) if delete else trace_scores.update().where(which).values(again)
        ).rowcount
        if delete and count:
            audit(site, connection, "removed", f"scores of {workflow}", {"failed": count})
    return count


def score_facets(site: Site, scope: Scope) -> dict[str, list[str]]:
    """The types and models that the period has, whichever are chosen."""
    whole = scope.model_copy(update={"model": [], "type": [], "status": None})
    with site.reading() as connection:
        rows = connection.execute(
            sa.select(_S.name, _S.model)
            .where(*_by_slots(site, connection, whole, whole.start(site.now()), whole.until))
            .distinct()
        ).all()
    return {"type": sorted({row.name for row in rows}), "model": sorted({row.model for row in rows if row.model})}

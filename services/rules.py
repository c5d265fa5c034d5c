"""Trying a rule on stored traces, and scoring them after the fact."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from ..clients.judge import cost_of, rough_tokens
from ..decisions.access import reserved_change
from ..decisions.selecting import is_sampled, select, values_of
from ..metrics.base import Library
from ..metrics.registry import BUILT_IN
from ..metrics.rule_inputs import Scoring, sample_of
from ..models.errors import BadInput, Forbidden, NotFound
from ..models.monitoring import OPERATORS, FilterField, Rule
from ..models.problems import problems_of, refusal
from ..models.text import as_text
from ..models.trace_tables import traces
from ..models.traces import ScoreStatus, Trace
from .access import require
from .audit import audit
from .checking import REPLY_TOKENS
from .database import lock
from .editing import read_entry
from .listing import stamp
from .matching import AT_ONCE, MATCHING, drafts_of, load_traces, new_drafts, scorings_of, store_drafts
from .settings import stored_config, stored_settings
from .site import Site

PREVIEWED = 3000
SAMPLES = 10

Stored = list[tuple[datetime, Trace]]


def _stored_traces(site: Site, workflow: str, since: datetime, until: datetime | None = None) -> Iterator[Stored]:
    """Those that are ready, newest first, a few hundred at a time."""
    key, own = (traces.c.received_at, traces.c.trace_id), (traces.c.workflow == workflow) & traces.c.ready_at.is_(None)
    query = sa.select(*key).where(own, key[0] >= since).order_by(*(each.desc() for each in key)).limit(AT_ONCE)
    rest = key[0] < until if until else sa.true()
    while True:
        with site.reading() as connection:
            rows = connection.execute(query.where(rest)).all()
            loaded = load_traces(connection, workflow, [row.trace_id for row in rows])
        if not rows:
            return
        yield [(row.received_at, loaded[row.trace_id]) for row in rows if row.trace_id in loaded]
        rest = (key[0] <= rows[-1][0]) & ((key[0] < rows[-1][0]) | (key[1] < rows[-1][1]))


def _recent(site: Site, workflow: str) -> Iterator[Trace]:
    read_entry(site, "workflows", workflow)
    parts = _stored_traces(site, workflow, site.now() - timedelta(days=30))
    return islice((trace for part in parts for _, trace in part), PREVIEWED)


def known_values(site: Site, workflow: str) -> dict[str, Any]:
    """Each filter field's operators, and its commonest values in the latest traces. For metadata, its keys."""
    counts: dict[FilterField, Counter[str]] = {field: Counter[str]() for field in OPERATORS}
    for trace in _recent(site, workflow):
        for field, own in counts.items():
            steps = (trace.whole, *trace.steps)
            own.update(
                trace.whole.metadata.keys()
                if field == "metadata"
                else {v for step in steps for v in values_of(field, None, trace, step)}
            )
    return {
        field: {"operators": OPERATORS[field], "values": [value for value, _ in own.most_common(50)]}
        for field, own in counts.items()
    }


def preview_rule(site: Site, rule: Rule) -> dict[str, Any]:
    """On the latest traces of the last month. It calls no judge, and stores nothing."""
    recent, config = _recent(site, rule.workflow), stored_config(site)
    if not site.actor.admin and reserved_change("rules", None, rule.written(), BUILT_IN.keys() - {"python"}):
        raise Forbidden("Only an administrator tries a Python or plug-in metric.")
    try:
        scoring = Scoring("preview", rule, Library(site.folder, config.judges, config.evaluators))
    except ValidationError as error:
        raise refusal(problems_of(error.errors(), ("metric",))) from None
    counts: dict[str, int] = dict.fromkeys(("traces", "matches", "sampled", "skipped", "looked_up"), 0)
    samples = []
    for trace in recent:
        counts["traces"] += 1
        for step in select(rule, trace)[0]:
            inputs = scoring.inputs(trace, step)
            skip = scoring.lacking(inputs, can_look_up=bool(config.workflows[rule.workflow].ground_truth))
            for name, one in (
                ("matches", 1),
                ("sampled", is_sampled(trace.id, rule.sampling)),
                ("skipped", bool(skip)),
                ("looked_up", not skip and bool(scoring.lacking(inputs))),
            ):
                counts[name] += one
            if len(samples) < SAMPLES:
                samples.append({"trace_id": trace.id, "span_id": step.id, "inputs": inputs, "skip": skip})
    return counts | {"samples": samples}


def backfill(site: Site, key: str, since: datetime, until: datetime | None, confirmed: bool) -> dict[str, Any]:
    """Unless it is confirmed, it only says what it would cost. What has a score keeps it."""
    with site.reading() as connection:
        stored = stored_settings(connection)
        if (rule := stored.config.all_rules().get(key)) is None:
            raise NotFound(f"There is no rule '{key}'.")
        require(site, connection, "write", "workflows", rule.workflow)
    if not rule.active:
        raise BadInput(f"The rule '{key}' is inactive.")
    scoring, scores, skipped, tokens = scorings_of(site, stored.config, rule.workflow)[key], 0, 0, 0
    looked_up = 0
    for part in _stored_traces(site, rule.workflow, since, until):
        drafts = [draft for at, trace in part for draft in drafts_of(scoring, trace, at, stored, site.now())]
        with site.writing() if confirmed else site.reading() as connection:
            fresh = new_drafts(connection, rule.workflow, drafts)[0]
            if confirmed:
                lock(connection, MATCHING)
                store_drafts(connection, rule.workflow, drafts)
        pending = [texts["inputs"] for row, texts in fresh if row["status"] == ScoreStatus.PENDING]
        scores, skipped = scores + len(pending), skipped + len(fresh) - len(pending)
        looked_up += sum(bool(scoring.lacking(inputs)) for inputs in pending)
        tokens += sum(scoring.metric.prompt_size(sample_of(inputs)[0]) + _size(inputs, scoring) for inputs in pending)
    judge = stored.config.judges.get(scoring.metric.judge_name() or "")
    cost = cost_of(judge.price, tokens, scores * REPLY_TOKENS) if judge else 0
    result = {
        "scores": scores,
        "skipped": skipped,
        "looked_up": looked_up,
        "judge_calls": scores if judge else 0,
        "input_tokens": tokens,
        "cost": cost,
    }
    if confirmed:
        with site.writing() as connection:
            audit(
                site,
                connection,
                "backfilled",
                f"rules.{key}",
                after=result | {"since": stamp(since), "until": stamp(until)},
            )
    return result | {"queued": confirmed}


def _size(inputs: dict[str, Any], scoring: Scoring) -> int:
    """The tokens of the answer and the contexts, which a golden set item's estimate does not have."""
    real = (as_text(inputs[name]) for name in ("output", "contexts") if name in scoring.needed)
    return sum(map(rough_tokens, real)) if scoring.metric.judge_name() else 0

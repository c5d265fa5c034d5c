"""The tables of production traces and their scores."""

import sqlalchemy as sa

from .columns import Json, Moment, Prose, counter, key, metadata, required, serial

# A trace that passes through two services is two traces: neither workflow's token can write into the other's.
traces = sa.Table(
    "traces",
    metadata,
    key("workflow", sa.Text),
    key("trace_id", sa.Text),
    required("received_at", Moment),
    required("has_root", sa.Boolean),
    sa.Column("ready_at", Moment),  # Null once the rules have seen all that has arrived.
    required("batches", sa.Integer),
    sa.Column("is_evaluation", sa.Boolean),
    *(sa.Column(name, Prose) for name in ("name", "question", "user_id", "session_id", "host", "client")),
    sa.Column("level", sa.Text),
    sa.Column("seconds", sa.Double),
    sa.Index(None, "ready_at"),
    sa.Index(None, "workflow", "received_at"),
)

spans = sa.Table(
    "spans",
    metadata,
    key("workflow", sa.Text),
    key("trace_id", sa.Text),
    key("span_id", sa.Text),
    required("body", sa.Text),
)

trace_scores = sa.Table(
    "trace_scores",
    metadata,
    serial(),
    required("workflow", sa.Text),
    required("trace_id", sa.Text),
    required("span_id", sa.Text),  # Empty for the whole trace.
    required("rule", sa.Text),
    required("name", sa.Text),
    required("direction", sa.Text),
    required("status", sa.Text),
    sa.Column("value", sa.Double),
    *(sa.Column(name, Prose) for name in ("model", "judge_model", "user_id", "session_id", "message_id")),
    sa.Column("version", sa.Text),
    counter("input_tokens"),
    counter("output_tokens"),
    sa.Column("cost", sa.Double),
    required("slot", sa.Integer),  # The quarter hour of created_at. Every time zone's hours are made of whole ones.
    required("created_at", Moment),  # When its trace arrived.
    sa.Column("completed_at", Moment),
    sa.Column("provisional", sa.Boolean, nullable=False, default=False),  # Made before the trace had a root.
    counter("tries"),
    sa.Column("due_at", Moment),  # When it is next taken. Claiming moves this on, and so is its lease.
    sa.Column("claim", sa.Text),
    sa.UniqueConstraint("workflow", "trace_id", "rule", "span_id"),
    sa.Index(None, "workflow", "created_at"),
    sa.Index(None, "created_at"),
    sa.Index(None, "due_at"),
    # All that statistics read, in the order in which they group it.
    sa.Index(
        "ix_trace_scores_statistics",
        *("workflow", "slot", "name", "direction", "status", "model"),
        *("created_at", "value", "input_tokens", "output_tokens", "cost"),
    ),
    sqlite_autoincrement=True,
)

# Apart from the scores, so that statistics read narrow rows.
score_texts = sa.Table(
    "score_texts",
    metadata,
    key("score_id", sa.Integer, sa.ForeignKey("trace_scores.id", ondelete="CASCADE")),
    required("inputs", Json),
    sa.Column("detail", Prose),  # The reasoning, or why there is no score.
    sa.Column("matched_question", Prose),
)

rule_states = sa.Table(
    "rule_states",
    metadata,
    key("rule", sa.Text),
    sa.Column("active_since", Moment),  # Null while it is inactive.
    sa.Column("last_used_at", Moment),
)

judge_spend = sa.Table(
    "judge_spend", metadata, key("workflow", sa.Text), key("day", sa.Text), required("scores", sa.Integer)
)

evaluator_versions = sa.Table(
    "evaluator_versions",
    metadata,
    key("name", sa.Text),
    key("number", sa.Integer),
    required("body", Json),
    required("created_by", sa.Text),
    required("created_at", Moment),
)

# So that a span which was still on its way does not bring an erased trace back.
erased_traces = sa.Table("erased_traces", metadata, key("trace_id", sa.Text), key("workflow", sa.Text))

"""The database. A change here needs a migration, and a new `REVISION`."""

import sqlalchemy as sa
from sqlalchemy import event

from . import access_tables, trace_tables  # noqa: F401  They belong to the same metadata.
from .append_only import forbid_changes
from .columns import Json, Moment, Prose, counter, key, metadata, required, serial

REVISION = "0001"

settings = sa.Table(
    "settings",
    metadata,
    key("kind", sa.Text),
    key("name", sa.Text),
    sa.Column("body", Json),  # Null once the entry is removed.
    sa.Column("applied", Json),  # The entry as the file last gave it; null if it never came from the file.
    sa.Column("owner", sa.Text),  # Its group. That outlasts the entry, and says who may see its history.
    required("updated_at", Moment),
)

golden_sets = sa.Table(
    "golden_sets",
    metadata,
    key("version", sa.Text),
    required("size", sa.Integer),
    required("column_names", Json),
    required("created_at", Moment),
)

golden_items = sa.Table(
    "golden_items",
    metadata,
    key("version", sa.Text, sa.ForeignKey("golden_sets.version")),
    key("item", sa.Text),
    required("position", sa.Integer),
    required("body", Json),
)

# Which versions each of a suite's golden sets has had.
golden_history = sa.Table(
    "golden_history",
    metadata,
    serial(),
    required("suite", sa.Text),
    required("path", sa.Text),
    required("version", sa.Text),
    required("created_by", Prose),
    required("created_at", Moment),
    sa.Index(None, "suite", "path", "id"),
)

runs = sa.Table(
    "runs",
    metadata,
    serial(),
    required("policy", sa.Text),
    required("workflow", sa.Text),
    required("suite", sa.Text),
    required("trigger", sa.Text),
    required("state", sa.Text),
    required("verdict", sa.Text),
    required("use_cache", sa.Boolean),
    sa.Column("source_id", sa.ForeignKey("runs.id")),  # Of a rescore: the run that asked for its answers.
    sa.Column("baseline_id", sa.ForeignKey("runs.id")),
    sa.Column("given_baseline_id", sa.ForeignKey("runs.id")),  # Instead of the policy's own.
    sa.Column("fail_fast", sa.Boolean, nullable=False, default=False),
    sa.Column("stopped_early", sa.Boolean, nullable=False, default=False),
    sa.Column("started_by", sa.Text),
    sa.Column("cancelled_by", sa.Text),
    sa.Column("deploy_event_id", sa.ForeignKey("deploy_events.id")),
    sa.Column("due_at", Moment),  # Of an automatic run: its tick, or when its trigger fired.
    sa.Column("wanted_revision", Prose),
    counter("ready_probes"),  # How many probes in a row have shown the wanted revision ready.
    sa.Column("waited", sa.Double, nullable=False, default=0),
    sa.Column("probed_at", Moment),
    sa.Column("overtaken_by", Prose),  # A revision that was deployed meanwhile. The run is about to be ended.
    sa.Column("revision", Prose),
    sa.Column("definition_hash", sa.Text),
    # The workflow's name while this run scores it: one run at a time, across all processes.
    sa.Column("scoring", sa.Text, unique=True),
    # Grows whenever the run is taken from its holder. Every write names the attempt that it belongs to.
    counter("attempt"),
    counter("deaths"),
    sa.Column("holder", Json),
    sa.Column("lease_until", Moment),
    sa.Column("flow_run_id", sa.Text),
    counter("answers_total"),
    counter("answers_done"),
    counter("answers_resumed"),  # How many were stored when it last resumed.
    counter("scores_total"),
    counter("scores_done"),
    sa.Column("fully_scored", sa.Boolean, nullable=False, default=False),
    sa.Column("fully_checked", sa.Boolean, nullable=False, default=False),
    required("created_at", Moment),
    required("queued_at", Moment),  # When it last went into the queue.
    sa.Column("started_at", Moment),
    sa.Column("active_at", Moment),  # When its process last wrote.
    sa.Column("finished_at", Moment),
    sa.Column("rechecks", Json),  # By judge: whether it has moved.
    sa.Column("outcome", Json),
    sa.Column("plan", Json),
    sa.Index(None, "policy", "id"),
    sa.Index(None, "policy", "due_at"),
    sa.Index(None, "state"),
    sa.Index(None, "source_id"),
    sqlite_autoincrement=True,
)

answers = sa.Table(
    "answers",
    metadata,
    key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    key("item", sa.Text),
    key("repeat", sa.Integer),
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
    key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    key("metric", sa.Text),
    key("item", sa.Text),
    key("repeat", sa.Integer),
    required("status", sa.Text),
    sa.Column("value", sa.Double),
    sa.Column("detail", Prose),  # The reasoning behind a score, or the cause of an error.
    required("calls", sa.Integer),
    required("cached", sa.Integer),
    required("input_tokens", sa.Integer),
    required("output_tokens", sa.Integer),
    sa.Column("cost", sa.Double),
)

# The means of fully scored runs, where a query can reach them.
means = sa.Table(
    "means",
    metadata,
    key("run_id", sa.Integer, sa.ForeignKey("runs.id")),
    key("metric", sa.Text),
    required("policy", sa.Text),
    required("version", sa.Text),
    required("golden_version", sa.Text),
    required("mean", sa.Double),
    sa.Index(None, "policy", "metric", "version", "golden_version", "mean"),
    sa.Index(None, "version", "run_id"),
)

# As text, with secrets masked.
definitions = sa.Table("definitions", metadata, key("hash", sa.Text), required("text", Prose))

labels = sa.Table(
    "labels",
    metadata,
    key("subject", sa.Text),
    key("answer", sa.Text),  # A hash, so that a label holds in every run that gets this answer; or a trace's score.
    key("labelled_by", Prose),
    required("id", sa.Text),  # Where the answer was seen.
    sa.Column("score_id", sa.ForeignKey("trace_scores.id", ondelete="CASCADE")),
    sa.Column("good", sa.Boolean),  # Null where the person could not tell.
    sa.Column("imported_by", Prose),
    required("created_at", Moment),
    sa.Index(None, "score_id"),
)

acceptances = sa.Table(
    "acceptances",
    metadata,
    serial(),
    required("policy", sa.Text),
    sa.Column("run_id", sa.ForeignKey("runs.id"), nullable=False),
    required("newest_run_id", sa.Integer),  # The policy's newest finished run at that time.
    required("created_at", Moment),
    sa.Index(None, "policy", "id"),
)

judge_cache = sa.Table(
    "judge_cache",
    metadata,
    key("key", sa.Text),
    required("value", sa.Double),
    sa.Column("reasoning", Prose),
    required("created_at", Moment),
    sa.Index(None, "created_at"),
)

leases = sa.Table(
    "leases",
    metadata,
    key("name", sa.Text),
    required("holder", Json),
    required("until", Moment),
    sa.Column("info", Json),
)

# The pause, and other single values that all processes share.
site_values = sa.Table("site_values", metadata, key("name", sa.Text), required("value", Json))

deploy_events = sa.Table(
    "deploy_events",
    metadata,
    serial(),
    sa.Column("key", sa.Text, unique=True),
    required("workflow", Prose),
    sa.Column("revision", Prose),
    sa.Column("environment", Prose),
    required("source", sa.Text),
    required("sent_by", sa.Text),
    required("live", sa.Boolean),  # Whether it said that the workflow now has this revision.
    sa.Column("happened_at", Moment),
    required("created_at", Moment),
    sa.Index(None, "workflow", "live", "id"),
)

skips = sa.Table(
    "skips",
    metadata,
    serial(),
    sa.Column("policy", sa.Text),  # Null for a deploy event that reached no policy.
    required("workflow", Prose),
    sa.Column("suite", sa.Text),
    required("trigger", sa.Text),
    required("reason", sa.Text),
    required("message", Prose),
    sa.Column("revision", Prose),
    required("after_run", sa.Integer),  # Repeats fold into one row until the policy has another run.
    required("count", sa.Integer),
    required("first_at", Moment),
    required("last_at", Moment),
    sa.Index(None, "workflow", "policy", "after_run"),
    sa.Index(None, "last_at"),
)

trigger_states = sa.Table(
    "trigger_states",
    metadata,
    key("policy", sa.Text),
    sa.Column("cron", sa.Text),
    sa.Column("timezone", sa.Text),
    sa.Column("next_tick", Moment),
    sa.Column("probe_failing_since", Moment),
)

alerts = sa.Table(
    "alerts",
    metadata,
    serial(),
    required("key", sa.Text),  # For receivers, to whom two sites' ids would look alike.
    required("kind", sa.Text),
    required("policy", sa.Text),
    required("workflow", sa.Text),
    required("suite", sa.Text),
    required("state", sa.Text),
    sa.Column("open_for", sa.Text, unique=True),  # Kind and policy while it is open: one at a time.
    required("message", Prose),
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    sa.Column("remembered", Json),
    sa.Column("held", Json),  # Why the last pass did not resolve it.
    counter("cooldown_after"),  # Notices up to this id came before a pass, and start no cooldown.
    required("opened_at", Moment),
    sa.Column("ended_at", Moment),
    sa.Column("closed_by", sa.Text),
    sa.Column("close_reason", Prose),
    sa.Index(None, "policy", "id"),
    sqlite_autoincrement=True,
)

notices = sa.Table(
    "notices",
    metadata,
    serial(),
    sa.Column("alert_id", sa.ForeignKey("alerts.id"), nullable=False),
    sa.Column("run_id", sa.ForeignKey("runs.id")),
    required("why", sa.Text),
    sa.Column("verdict", sa.Text),
    required("message", Prose),
    required("created_at", Moment),
    sa.Index(None, "alert_id"),
)

# The outbox, and the record of what became of each notice.
deliveries = sa.Table(
    "deliveries",
    metadata,
    serial(),
    sa.Column("notice_id", sa.ForeignKey("notices.id"), nullable=False),
    sa.Column("channel", sa.Text),  # Null for the inbox.
    required("state", sa.Text),
    sa.Column("detail", Prose),  # Why it was withheld, or how the last try failed.
    counter("tries"),
    sa.Column("next_try_at", Moment),
    sa.Column("sent_at", Moment),
    sa.Index(None, "notice_id"),
    sa.Index(None, "state", "channel", "id"),
)

inbox_reads = sa.Table(
    "inbox_reads", metadata, key("reader", sa.Text), key("notice_id", sa.Integer, sa.ForeignKey("notices.id"))
)

audit_log = sa.Table(
    "audit_log",
    metadata,
    serial(),
    required("created_at", Moment),
    required("actor", Prose),
    required("action", sa.Text),
    required("subject", Prose),
    sa.Column("before", Json),
    sa.Column("after", Json),
)
event.listen(audit_log, "after_create", lambda table, connection, **_: forbid_changes(connection, table.name))

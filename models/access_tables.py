"""The tables of who may come in."""

import sqlalchemy as sa

from .columns import Json, Moment, key, metadata, required, serial

users = sa.Table(
    "users",
    metadata,
    key("name", sa.Text),
    required("admin", sa.Boolean),
    required("groups", Json),
    required("created_at", Moment),
)

tokens = sa.Table(
    "tokens",
    metadata,
    serial(),
    required("name", sa.Text),
    sa.Column("hash", sa.Text, nullable=False, unique=True),
    sa.Column("role", sa.Text),
    required("groups", Json),
    sa.Column("workflow", sa.Text),
    sa.Column("user", sa.Text),
    required("created_at", Moment),
    sa.Column("expires_at", Moment),
    sa.Column("revoked_at", Moment),
    sa.Column("used_at", Moment),
)


def _of_user() -> sa.ForeignKey:
    return sa.ForeignKey("users.name", ondelete="CASCADE")


# Of those who have signed in. One who only ever came through a provider has no password.
credentials = sa.Table("credentials", metadata, key("user", sa.Text, _of_user()), sa.Column("password", sa.Text))

sessions = sa.Table(
    "sessions",
    metadata,
    key("hash", sa.Text),
    sa.Column("user", sa.Text, _of_user(), nullable=False),
    required("expires_at", Moment),
)

sign_in_links = sa.Table(
    "sign_in_links",
    metadata,
    key("hash", sa.Text),
    sa.Column("user", sa.Text, _of_user()),  # Null in the link that makes the first administrator.
    required("sets_password", sa.Boolean),
    required("expires_at", Moment),
)

sign_in_attempts = sa.Table(
    "sign_in_attempts",
    metadata,
    serial(),
    required("name", sa.Text),  # A hash, since people type their password there.
    required("address", sa.Text),
    required("created_at", Moment),
)

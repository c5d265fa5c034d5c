"""A workflow's masks and retention outlast it, as its traces and its senders do."""

from typing import Any

import sqlalchemy as sa

from ..models.config import Config
from ..models.monitoring import Traces
from .site_values import set_site_value, site_value

_OF_REMOVED = "traces_of_removed_workflows"


def keep_privacy_of(connection: sa.Connection, name: str, removed: Any) -> None:
    """The caller holds the settings' lock."""
    kept = site_value(connection, _OF_REMOVED) or {}
    set_site_value(connection, _OF_REMOVED, kept | {name: removed.get("traces", {})})


def trace_settings(connection: sa.Connection, config: Config) -> dict[str, Traces]:
    """By workflow."""
    removed = {name: Traces.model_validate(own) for name, own in (site_value(connection, _OF_REMOVED) or {}).items()}
    return removed | {name: workflow.traces for name, workflow in config.workflows.items()}

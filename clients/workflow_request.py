"""What is sent to a workflow, from its settings and its preset."""

from typing import Any

from ..models.connections import Workflow
from .presets import PRESETS
from .templates import variables

CONVERSATION_VARIABLES = {"history", "session_id", "conversation_id"}


def request_body(settings: Workflow) -> Any:
    preset = PRESETS[settings.preset]
    if preset.request is None or not isinstance(settings.request, dict | None):
        return settings.request
    model = {"model": settings.model} if settings.preset == "openai" and settings.model else {}
    return model | preset.request | (preset.streaming if settings.stream else {}) | (settings.request or {})


def request_headers(settings: Workflow) -> dict[str, str]:
    key = {"authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    return PRESETS[settings.preset].headers | key | {name.lower(): value for name, value in settings.headers.items()}


def request_variables(settings: Workflow) -> set[str]:
    return variables([settings.url, request_headers(settings), request_body(settings)])


def reports_contexts(settings: Workflow) -> bool:
    return bool(settings.contexts or PRESETS[settings.preset].contexts)

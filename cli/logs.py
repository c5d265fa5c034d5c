"""The log of a long-running command: one JSON object a line, or plain lines in a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime
from enum import StrEnum

from .terminal import printable


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        traceback = {"traceback": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | traceback, ensure_ascii=False, default=str)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = "".join(
            f" {name}={value}" for name, value in getattr(record, "fields", {}).items() if value is not None
        )
        return printable(f"{self.formatTime(record, '%H:%M:%S')} {record.message}{fields}").replace("\n", " ")


def start_logging(chosen: LogFormat | None) -> None:
    handler = logging.StreamHandler()
    plain = chosen is LogFormat.TEXT or (chosen is None and sys.stderr.isatty())
    handler.setFormatter(_Text() if plain else _Json())
    for name in ("qualgate", "uvicorn.error"):
        log = logging.getLogger(name)
        log.handlers, log.propagate = [handler], False
        log.setLevel(log.level or logging.INFO)

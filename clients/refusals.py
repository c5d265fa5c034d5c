"""What an error reply means, across the servers that users run."""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from ..models.errors import CallFailed, Fault
from ..models.text import as_text

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|provider_quota_exceeded"
    r"|credit balance is too low|billing_hard_limit|budget has been exceeded|your specified .{0,20}usage limits",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile(r"API_KEY_INVALID|API key not valid|pass a valid API key|invalid_api_key", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context_length_exceeded|maximum context length|exceed_context_size|prompt is too long|context (window|limit)"
    r"|input token count .{0,30}exceeds",
    re.IGNORECASE,
)


class Rejected(CallFailed):
    """A reply whose status is not 2xx."""

    def __init__(self, status: int, headers: Mapping[str, str], body: str) -> None:
        error = _error_object(body)
        self.status = status
        self.said = error_text(error) if error else body
        self.param = str(error.get("param") or "")
        # Never the whole body, which can quote the request, and so the golden set.
        self._labels = as_text([self.said[:2000], *(error.get(key) for key in ("code", "type", "details"))])
        if location := headers.get("location") if status < 400 else None:
            self.said = f"it points to {location}. Use that URL: redirects are not followed"
        super().__init__(f"HTTP {status}", _fault(status, headers), retry_after(headers, datetime.now(UTC)))

    @property
    def wrong_key(self) -> bool:
        return self.status == 401 or (self.status in (400, 403) and bool(_WRONG_KEY.search(self._labels)))

    @property
    def quota_spent(self) -> bool:
        return self.status == 402 or (self.status in (400, 403, 429) and bool(_SPENT.search(self._labels)))

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (self.status == 400 and bool(_TOO_LONG.search(self._labels)))


def _error_object(body: str) -> dict[str, Any]:
    """Gemini wraps the error in a list, and older vLLM leaves out the `error` around it."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(value, list) and value:
        value = value[0]
    if not isinstance(value, dict):
        return {}
    return value["error"] if isinstance(value.get("error"), dict) else value


def error_text(error: Any) -> str:
    if isinstance(error, dict):
        error = next(filter(None, (error.get(key) for key in ("message", "errMsg", "detail", "error"))), error)
    if isinstance(error, list):  # FastAPI's complaints, each of which repeats the input.
        error = [{k: v for k, v in each.items() if k != "input"} if isinstance(each, dict) else each for each in error]
    return as_text(error)


def _fault(status: int, headers: Mapping[str, str]) -> Fault:
    advice = headers.get("x-should-retry")
    if advice == "false":
        return Fault.PERMANENT
    if status == 429:
        return Fault.THROTTLED
    if status in (503, 529):
        return Fault.OVERLOADED
    passing = advice == "true" or status in (408, 409) or (status >= 500 and status != 501)
    return Fault.TRANSIENT if passing else Fault.PERMANENT


def retry_after(headers: Mapping[str, str], now: datetime) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if value := headers.get(name):
            try:
                seconds = float(value) * unit
            except ValueError:
                try:
                    seconds = (parsedate_to_datetime(value) - now).total_seconds()
                except (ValueError, TypeError, OverflowError):
                    continue
            if math.isfinite(seconds):
                return max(0, seconds)
    return None

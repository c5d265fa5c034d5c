"""Every error as {"code", "message"}, with a status that says whose move it is."""

import logging
from dataclasses import dataclass, field
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException

from ..clients import otlp
from ..clients.translation import translated
from ..models import errors
from ..models.problems import problems_of, refusal
from ..models.text import excerpt, storable

_DATABASE = (OperationalError, InterfaceError, PoolTimeout)
HANDLED = (errors.QualgateError, RequestValidationError, HTTPException, *_DATABASE, Exception)
MOST_FIELDS = 50
_STATUSES = {
    errors.TooLarge: 413,
    errors.BadInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.TooManyAttempts: 429,
    errors.TooFast: 429,
    errors.Overloaded: 503,
}
_HEADERS: dict[type, dict[str, str]] = {
    errors.Unauthenticated: {"www-authenticate": "Bearer"},
    errors.TooManyAttempts: {"retry-after": "900"},
    errors.TooFast: {"retry-after": "1"},
    errors.Overloaded: {"retry-after": "1"},
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    status: int
    code: str
    message: str
    problems: list[errors.BadSetting] = field(default_factory=list)
    headers: dict[str, str] | None = None


def failure_of(error: Exception) -> Failure:
    if isinstance(error, RequestValidationError):
        # Without "body" or "query", unless that is all there is to name.
        found = [
            each | {"loc": each["loc"][1:] or (() if each["type"] == "value_error" else each["loc"])}
            for each in error.errors()
        ]
        error = refusal(problems_of(found))
    if isinstance(error, errors.QualgateError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
        problems = [error] if isinstance(error, errors.BadSetting) else getattr(error, "problems", [])
        return Failure(status, error.code, str(error), problems, _HEADERS.get(type(error)))
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        message = f"{error.detail}. /openapi.json lists the routes."
        return Failure(error.status_code, code, message, headers=dict(error.headers or {}))
    if isinstance(error, _DATABASE):
        log.warning("The database failed: %s", excerpt(str(getattr(error, "orig", error))))
        message = "The database does not answer. Try again."
        return Failure(503, "database_unavailable", message, headers={"retry-after": "5"})
    return Failure(500, "internal_error", f"Qualgate failed with {type(error).__name__}. Its log has the details.")


def error_reply(request: Request, failure: Failure) -> Response:
    def said(message: object) -> str:
        return storable(translated(str(message), request.headers.get("x-language", "en")))

    if "protobuf" in request.headers.get("content-type", ""):  # As OTLP wants it.
        return Response(otlp.failure(said(failure.message)), failure.status, failure.headers, "application/x-protobuf")
    fields = [{"place": each.place, "message": said(each)} for each in failure.problems[:MOST_FIELDS] if each.place]
    body = {"code": failure.code, "message": said(failure.message)} | ({"fields": fields} if fields else {})
    return JSONResponse(body, failure.status, failure.headers)

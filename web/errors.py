"""Every error as {"code", "message"}, with a status that says whose move it is."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException

from ..models import errors
from ..models.problems import explain
from ..models.text import excerpt, storable

_STATUSES = {
    errors.TooLarge: 413,
    errors.BadInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
}

log = logging.getLogger(__name__)


def error_reply(status: int, code: str, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"code": code, "message": storable(message)}, status, headers)


async def _own(_: Request, error: errors.QualgateError) -> JSONResponse:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
    return error_reply(status, error.code, str(error), {"www-authenticate": "Bearer"} if status == 401 else None)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    found = [each | {"loc": each["loc"][1:] or each["loc"]} for each in error.errors()]  # Without "body" or "query".
    return error_reply(400, errors.BadInput.code, explain(found))


async def _routing(_: Request, error: HTTPException) -> JSONResponse:
    code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
    return error_reply(
        error.status_code, code, f"{error.detail}. /openapi.json lists the routes.", dict(error.headers or {})
    )


async def _database(_: Request, error: Exception) -> JSONResponse:
    log.warning("The database failed: %s", excerpt(str(getattr(error, "orig", error))))
    return error_reply(503, "database_unavailable", "The database does not answer. Try again.", {"retry-after": "5"})


async def _crash(_: Request, error: Exception) -> JSONResponse:
    return error_reply(500, "internal_error", f"Qualgate failed with {type(error).__name__}. Its log has the details.")


def handle_errors(app: FastAPI) -> None:
    app.exception_handler(errors.QualgateError)(_own)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_routing)
    for kind in (OperationalError, InterfaceError, PoolTimeout):
        app.exception_handler(kind)(_database)
    app.exception_handler(Exception)(_crash)

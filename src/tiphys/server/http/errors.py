"""The one place where a failure becomes a status and Argo's error body."""

import logging
from typing import NamedTuple

from aiohttp import web

from tiphys.base.errors import (
    AlreadyExists,
    Conflict,
    Forbidden,
    NotFound,
    PortError,
    Throttled,
    TooLarge,
    Unauthorized,
    Unavailable,
    Unusable,
)
from tiphys.expressions.errors import ExpressionError
from tiphys.kube.client.errors import Invalid
from tiphys.operations.requests import AffectedSteps, Refused
from tiphys.spec.problems import InvalidInput

log = logging.getLogger(__name__)


class Unauthenticated(Forbidden):
    """The request does not prove who makes it."""


class TooMany(Unavailable):
    """A limit of the server is reached, and nothing was done."""


class Failure(NamedTuple):
    status: int
    code: int  # gRPC's, which Argo's clients read from the body.
    message: str


_STATUSES: list[tuple[tuple[type[Exception], ...], int, int]] = [
    ((Unauthenticated, Unauthorized), 401, 16),
    ((Forbidden,), 403, 7),
    ((NotFound,), 404, 5),
    ((AlreadyExists, Conflict), 409, 6),
    ((TooLarge,), 413, 8),
    ((TooMany, Throttled), 429, 8),
    ((Unavailable, Unusable), 503, 14),
    ((InvalidInput, Refused, Invalid, ExpressionError), 400, 3),
    ((PortError,), 400, 9),
]
_CODES = {401: 16, 403: 7, 404: 5, 405: 12, 408: 4, 413: 8}


def failure_of(error: BaseException) -> Failure:
    """An error that is our own fault is logged, and the client is not told its details."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, web.HTTPException):
        return Failure(error.status, _CODES.get(error.status, 3), error.reason)
    for kinds, status, code in _STATUSES:
        if isinstance(error, kinds):
            return Failure(status, code, str(error))
    log.error("A request failed through a fault in Tiphys", exc_info=error)
    return Failure(500, 13, "internal error: the server's log has the cause")


def error_response(error: BaseException) -> web.Response:
    status, code, message = failure_of(error)
    more = {"affectedSteps": error.steps} if isinstance(error, AffectedSteps) else {}
    response = web.json_response({"code": code, "message": message, **more}, status=status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    elif status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, web.HTTPMethodNotAllowed):
        response.headers["Allow"] = error.headers["Allow"]
    return response

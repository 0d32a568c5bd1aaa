"""From an error to a status and Argo's error body."""

import logging
from typing import NamedTuple

from aiohttp import web

from tiphys.base.error_codes import ErrorCode, code_for_status
from tiphys.base.errors import Forbidden, TiphysError, first_error
from tiphys.operations.requests import AffectedSteps

log = logging.getLogger(__name__)


class Unauthenticated(Forbidden):
    """The request does not prove who makes it, where `Unauthorized` is the cluster's answer."""

    code = ErrorCode.UNAUTHORIZED


class Failure(NamedTuple):
    code: ErrorCode
    message: str

    def body(self) -> dict[str, object]:
        """`code` is gRPC's, which Argo's clients read."""
        return {"code": self.code.grpc_code, "message": self.message, "errorCode": self.code.name}


def failure_of(error: BaseException) -> Failure:
    """An error that is our own fault is logged, and the client is not told its details."""
    match error := first_error(error):
        case TiphysError():
            return Failure(error.code, str(error))
        case web.HTTPException():
            return Failure(code_for_status(error.status), error.reason)
    log.error("A request failed through a fault in Tiphys", exc_info=error)
    return Failure(ErrorCode.INTERNAL, "internal error: the server's log has the cause")


def error_response(error: BaseException) -> web.Response:
    failure = failure_of(error)
    status = failure.code.http_status
    more = {"affectedSteps": error.steps} if isinstance(error, AffectedSteps) else {}
    response = web.json_response(failure.body() | more, status=status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    elif status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, web.HTTPMethodNotAllowed):
        response.headers["Allow"] = error.headers["Allow"]
    return response

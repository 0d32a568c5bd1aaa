"""The code of every error that a user can meet, and how the API and the command line report it."""

from enum import Enum


class ErrorCode(Enum):
    """Programs match on the names, so a name never changes and is never used for another error."""

    def __init__(self, http_status: int, grpc_code: int, exit_status: int, meaning: str) -> None:
        self.http_status = http_status
        self.grpc_code = grpc_code
        self.exit_status = exit_status
        self.meaning = meaning

    USAGE = 400, 3, 2, "A command, a flag or an argument is missing or wrong."
    INVALID_INPUT = 400, 3, 2, "A file or an object cannot be read, or fails validation."
    INVALID_EXPRESSION = 400, 3, 2, "An expression cannot be parsed or evaluated."
    REFUSED = 400, 3, 2, "The request is malformed, or does not apply to the object as it is now."
    AFFECTED_STEPS = 400, 3, 2, "A new value or an edit changes steps whose results would be kept."
    MISSING_STAND_IN = 400, 9, 2, "A workflow cannot succeed on this machine without a stand-in."
    PROJECT_NOT_ALLOWED = 403, 7, 2, "A project file opens more of this machine than you allowed."
    REJECTED_BY_CLUSTER = 400, 3, 1, "The cluster does not accept the object, or it is malformed."
    FAILED = 400, 9, 1, "The request could not be carried out, and repeating it will not help."
    UNAUTHORIZED = 401, 16, 1, "The credentials are missing, wrong or expired."
    FORBIDDEN = 403, 7, 1, "The caller may not do that."
    QUOTA_EXCEEDED = 403, 7, 1, "A ResourceQuota has no room now."
    NOT_FOUND = 404, 5, 2, "There is no such object, step, artifact or route."
    METHOD_NOT_ALLOWED = 405, 12, 1, "The route does not take that HTTP method."
    REQUEST_TIMEOUT = 408, 4, 1, "The body of the request did not arrive in time."
    ALREADY_EXISTS = 409, 6, 2, "An object of that name exists."
    CONFLICT = 409, 6, 1, "The object has changed since it was read."
    TOO_LARGE = 413, 8, 1, "The request or the object is too large."
    THROTTLED = 429, 8, 1, "A limit is reached and nothing was done. Try again after a pause."
    INTERNAL = 500, 13, 1, "Tiphys itself is at fault."
    BINDING_FAILED = 500, 13, 1, "A WorkflowEventBinding cannot submit its workflow for an event."
    NOT_ENABLED = 501, 12, 1, "The server was started without what the route needs."
    UNAVAILABLE = 503, 14, 1, "A passing fault. The request may have taken effect."
    STORAGE_UNUSABLE = 503, 14, 1, "A file that holds state is damaged or cannot be written."
    DISK_FULL = 503, 14, 1, "There is no room to write."


def code_for_status(http_status: int) -> ErrorCode:
    """The code of an HTTP error that comes with none, such as one from Argo or from a proxy."""
    return next((c for c in _IMPLIED_BY_STATUS if c.http_status == http_status), ErrorCode.FAILED)


_IMPLIED_BY_STATUS = (
    ErrorCode.REFUSED,
    ErrorCode.UNAUTHORIZED,
    ErrorCode.FORBIDDEN,
    ErrorCode.NOT_FOUND,
    ErrorCode.METHOD_NOT_ALLOWED,
    ErrorCode.REQUEST_TIMEOUT,
    ErrorCode.CONFLICT,
    ErrorCode.TOO_LARGE,
    ErrorCode.THROTTLED,
    ErrorCode.UNAVAILABLE,
)

"""The family of errors that a user can meet. `error_codes` says how each is reported."""

from tiphys.base.error_codes import ErrorCode


class TiphysError(Exception):
    """The message is for the user, and the code is for their programs."""

    code: ErrorCode


class BadUsage(TiphysError):
    """A command's flags or arguments are wrong, which shows only once they are put to use."""

    code = ErrorCode.USAGE


class PortError(TiphysError):
    """A call to a store or a runner failed, and making it again will not help."""

    code = ErrorCode.FAILED


class InvalidStep(PortError):
    """No pod can be built from a step's template."""


class NotFound(PortError):
    """There is no such object."""

    code = ErrorCode.NOT_FOUND


class AlreadyExists(PortError):
    """An object of that name exists."""

    code = ErrorCode.ALREADY_EXISTS


class Conflict(PortError):
    """The object has changed since it was read."""

    code = ErrorCode.CONFLICT


class Forbidden(PortError):
    """The caller may not do that. The message names the verb and the resource."""

    code = ErrorCode.FORBIDDEN


class Unauthorized(Forbidden):
    """The server does not know who is calling."""

    code = ErrorCode.UNAUTHORIZED


class NamespaceEnding(Forbidden):
    """The namespace is being deleted, so nothing can ever be created in it again."""


class TooLarge(PortError):
    """The object cannot be stored at its size."""

    code = ErrorCode.TOO_LARGE


class Unusable(PortError):
    """A file that holds state is damaged or cannot be written, until somebody sees to it.

    The call had no effect, and is no reason to end a workflow.
    """

    code = ErrorCode.STORAGE_UNUSABLE


class DiskFull(Unusable):
    """There is no room to write."""

    code = ErrorCode.DISK_FULL


class Unavailable(PortError):
    """A passing fault. The call may have taken effect, and may be made again."""

    code = ErrorCode.UNAVAILABLE


class Throttled(Unavailable):
    """The server did nothing, and asks for a pause."""

    code = ErrorCode.THROTTLED

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotEnabled(PortError):
    code = ErrorCode.NOT_ENABLED


def first_error(error: BaseException) -> BaseException:
    """The error itself, or the first one inside the groups that tasks have put around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error

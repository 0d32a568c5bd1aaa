"""How a store or a runner fails. The CLI and the API map these to statuses in one place each."""


class PortError(Exception):
    """The call failed, and making it again will not help. The message is for the user."""


class NotFound(PortError):
    """There is no such object."""


class AlreadyExists(PortError):
    """An object of that name exists."""


class Conflict(PortError):
    """The object has changed since it was read."""


class Forbidden(PortError):
    """The caller may not do that. The message names the verb and the resource."""


class Unauthorized(Forbidden):
    """The server does not know who is calling."""


class NamespaceEnding(Forbidden):
    """The namespace is being deleted, so nothing can ever be created in it again."""


class TooLarge(PortError):
    """The object cannot be stored at its size."""


class Unusable(PortError):
    """A file that holds state is damaged or cannot be written, until somebody sees to it.

    The call had no effect, and is no reason to end a workflow.
    """


class DiskFull(Unusable):
    """There is no room to write."""


class Unavailable(PortError):
    """A passing fault. The call may have taken effect, and may be made again."""


class Throttled(Unavailable):
    """The server did nothing, and asks for a pause."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after

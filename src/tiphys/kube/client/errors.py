"""From the API server's refusals to the errors of the ports."""

import msgspec

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import (
    AlreadyExists,
    Conflict,
    Forbidden,
    NamespaceEnding,
    NotFound,
    PortError,
    Throttled,
    TooLarge,
    Unauthorized,
    Unavailable,
)


class QuotaExceeded(Forbidden):
    """A ResourceQuota has no room now."""

    code = ErrorCode.QUOTA_EXCEEDED


class Invalid(PortError):
    """The server or an admission check refuses the content of the request."""

    code = ErrorCode.REJECTED_BY_CLUSTER


class Expired(PortError):
    """A version or a page token is older than the server's history. List again."""

    def __init__(self, message: str, next: str = "") -> None:
        super().__init__(message)
        self.next = next  # For a page: a token that goes on from there, in a newer snapshot.


class _StatusMeta(msgspec.Struct, frozen=True):
    next: str = msgspec.field(default="", name="continue")


class Status(msgspec.Struct):
    metadata: _StatusMeta = _StatusMeta()
    code: int = 0
    reason: str = ""
    message: str = ""


# etcd's limit and gRPC's both reach us as a 500.
_TOO_LARGE = ("request is too large", "message larger than max")
_SHOWN_BYTES = 300


def error_for(code: int, body: bytes, retry_after: float = 0) -> PortError:
    """The error for an answer that is not a success. Its text is the server's own message."""
    try:
        status = msgspec.json.decode(body, type=Status)
    except msgspec.DecodeError:
        status = Status()  # A proxy answered.
    code = code or status.code
    message = status.message or f"HTTP {code}: {body[:_SHOWN_BYTES].decode(errors='replace')}"
    if code == 413 or (code == 500 and any(words in message for words in _TOO_LARGE)):
        return TooLarge(message)
    match code:
        case 401:
            return Unauthorized(f"the cluster does not accept the credentials: {message}")
        case 403:
            return _refusal(message)
        case 404:
            return NotFound(message)
        case 409:
            return AlreadyExists(message) if status.reason == "AlreadyExists" else Conflict(message)
        case 410:
            return Expired(message, status.metadata.next)
        case 429:
            return Throttled(message, retry_after)
        case 400 | 422:
            return Invalid(message)
    return Unavailable(message) if code >= 500 or code == 408 else PortError(message)


def _refusal(message: str) -> PortError:
    if "exceeded quota" in message or "status unknown for quota" in message:
        return QuotaExceeded(message)
    if message.endswith("because it is being terminated"):
        return NamespaceEnding(message)
    return Forbidden(message)

"""The seam between the client and the network, where a simulator can put a model of the server."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct


class Request(Struct, frozen=True):
    method: str
    path: str  # Already percent-encoded.
    query: dict[str, str] = {}
    # With an `Authorization` header, the transport's own credentials are not sent.
    headers: dict[str, str] = {}
    body: bytes | None = None


class Response(Struct, frozen=True):
    status: int
    chunks: AsyncIterator[bytes]  # The body, cut anywhere.
    retry_after: float = 0


class Attachment(Struct, frozen=True):
    """A running container's standard input and standard error."""

    send: Callable[[bytes], Awaitable[None]]
    chunks: AsyncIterator[bytes]


class Transport(Protocol):
    def open(self, request: Request) -> AbstractAsyncContextManager[Response]:
        """Send a request. This and `chunks` raise Unavailable if the connection fails."""

    def attach(self, request: Request) -> AbstractAsyncContextManager[Attachment]:
        """Raises the error for the server's refusal, and Unavailable as `open` does."""

    async def close(self) -> None:
        """Close every connection."""

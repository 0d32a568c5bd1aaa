"""Requests that came over HTTP/2, handed in memory to the HTTP/1.1 server.

aiohttp has no HTTP/2. This way the same routes, checks and limits answer every protocol.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import Any, Self, TypeAlias

import h11

from tiphys.server.http.http2 import Headers, Stream

Http1: TypeAlias = Callable[[], asyncio.Protocol]

_BUFFER_BYTES = 64 * 1024


class _Pipe(asyncio.Transport):
    """What the HTTP/1.1 server takes for a client's connection."""

    def __init__(self, server: asyncio.Protocol, addresses: dict[str, Any]) -> None:
        super().__init__(addresses)
        self._server = server
        self._written = deque[bytes]()
        self._size = 0
        self._is_full = self._is_closed = False
        self._has_news, self._is_reading = asyncio.Event(), asyncio.Event()
        self._is_reading.set()
        server.connection_made(self)

    async def give(self, data: bytes) -> None:
        await self._is_reading.wait()
        if data and not self._is_closed:
            self._server.data_received(data)

    async def take(self) -> bytes:
        """The next that the server wrote, or nothing once it has closed."""
        while not self._written and not self._is_closed:
            self._has_news.clear()
            await self._has_news.wait()
        data = b"".join(self._written)
        self._written.clear()
        self._size = 0
        if self._is_full and not self._is_closed:
            self._is_full = False
            self._server.resume_writing()
        return data

    def write(self, data: Any) -> None:
        if not data:
            return
        self._written.append(bytes(data))
        self._size += len(data)
        self._has_news.set()
        if self._size > _BUFFER_BYTES and not self._is_full:
            self._is_full = True
            self._server.pause_writing()

    def pause_reading(self) -> None:
        self._is_reading.clear()

    def resume_reading(self) -> None:
        self._is_reading.set()

    def is_closing(self) -> bool:
        return self._is_closed

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._has_news.set()
            self._is_reading.set()
            asyncio.get_running_loop().call_soon(self._server.connection_lost, None)

    abort = close


class Exchange:
    """One request, from the client of a stream. It raises ConnectionError if it is broken off."""

    def __init__(self, http1: Http1, stream: Stream) -> None:
        self._pipe = _Pipe(http1(), stream.connection.addresses)
        self._host = stream.header(b":authority") or stream.header(b"host")
        self._h11 = h11.Connection(h11.CLIENT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()

    async def begin(self, method: bytes, target: bytes, headers: Headers) -> None:
        headers = [(b"host", self._host), *(each for each in headers if each[0] != b"host")]
        try:
            request = h11.Request(method=method, target=target, headers=headers)
        except h11.LocalProtocolError as error:
            raise ConnectionError(f"the request is malformed: {error}") from None
        await self._pipe.give(self._h11.send(request))

    async def send(self, data: bytes) -> None:
        await self._pipe.give(self._h11.send(h11.Data(data)))

    async def end(self) -> None:
        await self._pipe.give(self._h11.send(h11.EndOfMessage()))

    async def response(self) -> h11.Response | h11.InformationalResponse:
        event = await self._next()
        assert isinstance(event, h11.Response | h11.InformationalResponse)
        return event

    async def body(self) -> AsyncGenerator[bytes, None]:
        while isinstance(event := await self._next(), h11.Data):
            yield bytes(event.data)

    async def _next(self) -> object:
        try:
            while (event := self._h11.next_event()) is h11.NEED_DATA:
                self._h11.receive_data(await self._pipe.take())
        except h11.RemoteProtocolError:
            raise ConnectionError("the server broke off its answer") from None
        return event


async def relay(http1: Http1, stream: Stream) -> None:
    """Answer a request that is not gRPC. h2 drops the headers that only HTTP/1.1 has."""
    headers = stream.headers
    if stream.has_body and not stream.header(b"content-length"):
        headers = [*headers, (b"transfer-encoding", b"chunked")]

    async def pass_body() -> None:
        async for data in stream.body():
            await exchange.send(data)
        await exchange.end()

    with Exchange(http1, stream) as exchange:
        await exchange.begin(stream.header(b":method"), stream.header(b":path"), headers)
        try:
            async with asyncio.TaskGroup() as tasks:
                passing = tasks.create_task(pass_body())
                while True:
                    response = await exchange.response()
                    status = (b":status", b"%d" % response.status_code)
                    stream.send_headers([status, *response.headers])
                    if isinstance(response, h11.Response):
                        break
                async for data in exchange.body():
                    await stream.send(data)
                stream.end()
                passing.cancel()
        except ExceptionGroup as group:
            error = group.exceptions[0]
            if isinstance(error, h11.LocalProtocolError):
                raise ConnectionError("the body is shorter than its Content-Length") from None
            raise error from None

"""The port. A connection's first bytes say whether it is TLS, HTTP/1 or HTTP/2."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import PortError
from tiphys.server import limits
from tiphys.server.grpc.calls import Services, is_grpc
from tiphys.server.http import http2
from tiphys.server.http.errors import Failure
from tiphys.server.http.relay import Http1, relay
from tiphys.server.routes.table import ROUTES
from tiphys.server.settings import ServerSettings

log = logging.getLogger(__name__)

_TLS_HANDSHAKE = b"\x16"
_HTTP2_PREFACE = b"PRI "
_SHUTDOWN_SECONDS = 10
_BACKLOG = 1024


def bind(address: str, port: int) -> socket.socket:
    """An empty address is every interface."""
    try:
        if not address and socket.has_dualstack_ipv6():
            return socket.create_server(
                ("", port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=_BACKLOG
            )
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        return socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise PortError(f"cannot listen on {address}:{port}: {error.strerror}") from None


async def serve_on(
    listener: socket.socket,
    app: web.Application,
    settings: ServerSettings,
    tls: ssl.SSLContext | None,
) -> None:
    """Answer until cancelled."""
    protocol_log = logging.getLogger(f"{__name__}.http")
    protocol_log.addFilter(_is_our_fault)
    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        access_log=None,
        logger=protocol_log,
        shutdown_timeout=_SHUTDOWN_SECONDS,
        keepalive_timeout=limits.IDLE_SECONDS,
        max_line_size=limits.HEADER_BYTES,
        max_field_size=limits.HEADER_BYTES,
        auto_decompress=False,
    )
    await runner.setup()
    assert runner.server is not None
    services, connections = Services(ROUTES, settings.grpc_list_bytes), set[http2.Connection]()

    def http2_before(http1: Http1) -> asyncio.Protocol:
        async def answer(stream: http2.Stream) -> None:
            await (services.answer if is_grpc(stream) else relay)(http1, stream)

        return http2.Connection(answer, connections)

    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    try:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except OSError as error:
                    log.warning("Cannot accept a connection: %s", error)
                    await asyncio.sleep(0.1)
                    continue
                tasks.create_task(
                    _hand_over(connection, runner.server, http2_before, settings.secure, tls)
                )
    finally:
        listener.close()
        await _stop(runner, connections)


async def _stop(runner: web.AppRunner, connections: set[http2.Connection]) -> None:
    """Requests that are under way get their answers."""
    for connection in connections:
        connection.is_stopping = True
    await runner.cleanup()
    if tasks := [task for connection in connections for task in connection.tasks.values()]:
        await asyncio.wait(tasks, timeout=_SHUTDOWN_SECONDS)
    for connection in list(connections):
        connection.close()


async def _hand_over(
    connection: socket.socket,
    http1: Http1,
    http2_before: Callable[[Http1], asyncio.Protocol],
    secure: bool | None,
    tls: ssl.SSLContext | None,
) -> None:
    loop = asyncio.get_running_loop()
    is_handed_over = False
    try:
        with suppress(OSError):  # A client that leaves, stays silent or distrusts us.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            first = await _peek(connection)
            in_clear = _HttpsOnly if secure else http1
            if first.startswith(_TLS_HANDSHAKE) and tls is not None:
                by_alpn = partial(_ByAlpn, http1, partial(http2_before, http1))
                await loop.connect_accepted_socket(by_alpn, connection, ssl=tls)
            elif first == _HTTP2_PREFACE:
                await loop.connect_accepted_socket(partial(http2_before, in_clear), connection)
            else:
                await loop.connect_accepted_socket(in_clear, connection)
            is_handed_over = True
    finally:
        if not is_handed_over:
            connection.close()


async def _peek(connection: socket.socket) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await asyncio.wait_for(readable.wait(), limits.CLIENT_TIMEOUT_SECONDS)
    finally:
        loop.remove_reader(connection)
    return connection.recv(len(_HTTP2_PREFACE), socket.MSG_PEEK)


class _ByAlpn(asyncio.Protocol):
    def __init__(self, http1: Http1, http2: Callable[[], asyncio.Protocol]) -> None:
        self._http1, self._http2 = http1, http2

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        is_http2 = transport.get_extra_info("ssl_object").selected_alpn_protocol() == "h2"
        protocol = self._http2() if is_http2 else self._http1()
        transport.set_protocol(protocol)
        protocol.connection_made(transport)


class _HttpsOnly(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        failure = Failure(ErrorCode.REFUSED, "Client sent an HTTP request to an HTTPS server.")
        body = msgspec.json.encode(failure.body())
        head = b"HTTP/1.0 400 Bad Request\r\nContent-Type: application/json\r\nContent-Length: %d"
        self._transport.write(head % len(body) + b"\r\n\r\n" + body)
        self._transport.close()


def _is_our_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError | web.RequestPayloadError)

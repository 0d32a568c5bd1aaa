"""A gRPC call, answered by the REST route whose operation has its name."""

import asyncio
import re
import struct
import zlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote, urlencode

import h11
import msgspec
from aiohttp import web
from h2.exceptions import ProtocolError

from tiphys.base.error_codes import ErrorCode, code_for_status
from tiphys.base.errors import TiphysError, TooLarge
from tiphys.operations.requests import Refused
from tiphys.server import limits
from tiphys.server.grpc.decoding import decode
from tiphys.server.grpc.encoding import encode
from tiphys.server.grpc.lists import ListEncoder
from tiphys.server.grpc.schema import Method, schema
from tiphys.server.grpc.versions import ClientVersions, Version
from tiphys.server.http.errors import Failure, failure_of
from tiphys.server.http.http2 import Headers, Stream
from tiphys.server.http.relay import Exchange, Http1
from tiphys.server.http.replies import JSON_SEQUENCE
from tiphys.server.http.routing import API, Route
from tiphys.server.routes.messages import ListOf, StreamOf

_CONTENT_TYPE = re.compile(rb"application/grpc(\+proto)?(;.*)?")
_PREFIX = struct.Struct(">?I")  # Before each message: whether it is compressed, and its size.
_OPENING = [(b":status", b"200"), (b"content-type", b"application/grpc")]
_OF_THE_PROTOCOL = re.compile(rb"te|expect|(accept|content|grpc)(-.*)?")
_METADATA = b"grpc-metadata-"  # How Argo's REST API spells a reply's gRPC metadata.
_UNESCAPED = "".join(map(chr, range(0x20, 0x7F))).replace("%", "")
_MESSAGE_BYTES = 3500  # Of an error. It is a header, and nginx takes 4 KiB of those.
_UNPROVEN_BYTES = 32 * 1024  # A longer request is read only once its token is known to be good.


class _Failed(TiphysError):
    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def is_grpc(stream: Stream) -> bool:
    return bool(_CONTENT_TYPE.fullmatch(stream.header(b"content-type")))


class Services:
    def __init__(self, routes: Iterable[Route], list_bytes: int) -> None:
        self._routes = {route.operation: route for route in routes}
        self._lists = ListEncoder(list_bytes)
        self._versions = ClientVersions()

    async def answer(self, http1: Http1, stream: Stream) -> None:
        call = _Call(http1, stream)
        try:
            path = stream.header(b":path").decode(errors="replace")
            method = schema().methods.get(path)
            if not (method and method.operation in self._routes):
                raise _Failed(ErrorCode.METHOD_NOT_ALLOWED, f"unknown method {path}")
            if stream.header(b":method") != b"POST":
                raise _Failed(ErrorCode.METHOD_NOT_ALLOWED, "a gRPC call must be a POST")
            request, shown = decode(method.request, await call.receive())
            version = self._versions.for_reply(stream, request, shown)
            await call.make(method, self._routes[method.operation], request, version, self._lists)
        except (TimeoutError, ProtocolError):  # The client reads no more, or has left.
            raise
        except ConnectionError as error:
            call.end(Failure(ErrorCode.UNAVAILABLE, str(error)))
        except Exception as error:
            call.end(failure_of(error))
        else:
            call.end(None)


class _Call:
    def __init__(self, http1: Http1, stream: Stream) -> None:
        self._http1 = http1
        self._stream = stream
        self._metadata = [h for h in stream.headers if not _OF_THE_PROTOCOL.fullmatch(h[0])]
        self._is_open = False

    async def make(
        self, method: Method, route: Route, request: Any, version: Version, lists: ListEncoder
    ) -> None:
        target, body = _as_rest(method, route, request)
        is_list = isinstance(route.reply, ListOf)
        headers = [*self._metadata, (b"content-length", b"%d" % len(body))]
        headers += [(b"accept", JSON_SEQUENCE.encode())] if is_list else []
        with Exchange(self._http1, self._stream) as exchange:
            await exchange.begin(route.method.encode(), target.encode(), headers)
            await exchange.send(body)
            await exchange.end()
            response = await _success(exchange)
            if is_list:
                reply = await lists.encode(method.reply, _records(exchange, b"\x1e"), version)
                self._open(response.headers)
                await self._stream.send(_PREFIX.pack(False, reply.size))
                for part in reply:
                    await self._stream.send(part)
            elif isinstance(route.reply, StreamOf):
                self._open(response.headers)
                async for line in _records(exchange, b"\n"):
                    if error := (message := msgspec.json.decode(line)).get("error"):
                        raise _Failed(ErrorCode[error["errorCode"]], error["message"])
                    await self._send(encode(method.reply, message["result"], version))
            else:
                data = encode(method.reply, msgspec.json.decode(await _whole(exchange)), version)
                self._open(response.headers)
                await self._send(data)

    def end(self, failure: Failure | None) -> None:
        trailers = [(b"grpc-status", b"%d" % (failure.code.grpc_code if failure else 0))]
        if failure:
            trailers.append((b"grpc-message", _escaped(failure.message)))
            trailers.append((b"tiphys-error-code", failure.code.name.encode()))
        self._stream.send_headers(trailers if self._is_open else _OPENING + trailers, end=True)

    def _open(self, rest_headers: Iterable[tuple[bytes, bytes]]) -> None:
        metadata: Headers = [
            (name.removeprefix(_METADATA), value)
            for name, value in rest_headers
            if name == b"warning" or name.startswith(_METADATA)
            if not _OF_THE_PROTOCOL.fullmatch(name.removeprefix(_METADATA))
        ]
        self._stream.send_headers(_OPENING + metadata)
        self._is_open = True

    async def _send(self, data: bytes) -> None:
        await self._stream.send(_PREFIX.pack(False, len(data)) + data)

    async def receive(self) -> bytes:
        """The one message of the request."""
        received, is_compressed, size = bytearray(), False, None
        try:
            async with asyncio.timeout(limits.CLIENT_TIMEOUT_SECONDS):
                async for data in self._stream.body():
                    received += data
                    if size is None and len(received) >= _PREFIX.size:
                        is_compressed, size = _PREFIX.unpack_from(received)
                        del received[: _PREFIX.size]
                        _check_size(size)
                        if is_compressed or size > _UNPROVEN_BYTES:
                            await self._check_token()
                    if size is not None and len(received) > size:
                        break
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        if len(received) != size:
            raise Refused("the request must hold exactly one whole message")
        return self._decompress(received) if is_compressed else bytes(received)

    def _decompress(self, data: bytearray) -> bytes:
        if self._stream.header(b"grpc-encoding") != b"gzip":
            raise _Failed(ErrorCode.METHOD_NOT_ALLOWED, "a message can be compressed only by gzip")
        gzip = zlib.decompressobj(zlib.MAX_WBITS + 16)
        try:
            message = gzip.decompress(data, limits.BODY_BYTES + 1)
        except zlib.error as error:
            raise Refused(f"the message cannot be decompressed: {error}") from None
        _check_size(len(message))
        if not gzip.eof:
            raise Refused("the compressed message is cut short")
        return message

    async def _check_token(self) -> None:
        """REST checks it before it reads a body, but here the body says which route is meant."""
        try:
            await self._get(f"{API}/userinfo")
        except _Failed as error:
            if error.code is not ErrorCode.FORBIDDEN:
                raise
            # Under SSO, a user may have rights only in the namespace that the message names. A
            # public route tells that from a Host or an Origin that is refused.
            await self._get("/healthz")

    async def _get(self, path: str) -> None:
        with Exchange(self._http1, self._stream) as exchange:
            await exchange.begin(b"GET", path.encode(), self._metadata)
            await _success(exchange)


def _escaped(message: str) -> bytes:
    text = quote(message, _UNESCAPED, errors="replace")
    if len(text) > _MESSAGE_BYTES:
        text = quote(unquote(text[:_MESSAGE_BYTES], errors="ignore") + "...", _UNESCAPED)
    return text.encode()


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise TooLarge(f"the message may have at most {limits.BODY_BYTES // limits.MIB} MiB")


def _as_rest(method: Method, route: Route, request: dict[str, Any]) -> tuple[str, bytes]:
    """The target and the body. The fields that the path does not name go in one or the other."""
    path = re.sub(r"\{(\w+)\}", lambda name: quote(request.pop(name[1], ""), ""), route.path)
    if route.method in ("GET", "DELETE"):
        return f"{path}?{urlencode(list(_parameters(request)))}", b""
    return path, msgspec.json.encode(request.get(method.body) if method.body else request)


def _parameters(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _parameters(inner, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _parameters(item, name)
    else:
        yield name, str(value).lower() if isinstance(value, bool) else str(value)


async def _success(exchange: Exchange) -> h11.Response | h11.InformationalResponse:
    response = await exchange.response()
    if response.status_code == 200:
        return response
    body = await _whole(exchange)
    try:
        error = msgspec.json.decode(body)
    except msgspec.DecodeError:  # aiohttp's own, for a request whose head is too long.
        text = body.decode(errors="replace")
        raise _Failed(code_for_status(response.status_code), text) from None
    raise _Failed(ErrorCode[error["errorCode"]], error["message"])


async def _whole(exchange: Exchange) -> bytes:
    return b"".join([data async for data in exchange.body()])


async def _records(exchange: Exchange, separator: bytes) -> AsyncGenerator[bytes, None]:
    begun: list[bytes] = []
    async for data in exchange.body():
        *ends, rest = data.split(separator)
        for end in ends:
            if record := b"".join([*begun, end]):
                yield record
            begun.clear()
        begun.append(rest)
    if record := b"".join(begun):
        yield record

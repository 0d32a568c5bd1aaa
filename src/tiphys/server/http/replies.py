"""Writing answers: JSON, lists that page underneath, and streams."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import Any, TypeAlias

import msgspec
from aiohttp import web

from tiphys.base.errors import Throttled
from tiphys.server import limits
from tiphys.server.http.errors import failure_of
from tiphys.server.http.fields import Fields

# From a token and a limit, the items and the next token.
ReadPage: TypeAlias = Callable[[str, int], Awaitable[tuple[list[Any], str]]]
ConfirmAccess: TypeAlias = Callable[[], Awaitable[None]]

# It raises once the session or the token that a request came with is no longer good.
CONFIRM_ACCESS = web.RequestKey[ConfirmAccess]("confirm_access")
OPEN_STREAMS = web.AppKey("open_streams", set[asyncio.Task[Any] | None])
JSON = "application/json"
JSON_SEQUENCE = "application/json-seq"
_EVENT_STREAM = "text/event-stream"
_PAGE = 500
_CONFIRM_SECONDS = 1  # For a stream that has nothing to send.
_MESSAGES_PER_TURN = 100  # Then other requests get the event loop.

_encode = msgspec.json.Encoder().encode


def json_reply(value: Any) -> web.Response:
    return web.Response(body=_encode(value), content_type=JSON)


async def send(request: web.Request, response: web.StreamResponse, data: bytes) -> None:
    """Write to a client. Raises ConnectionError if it has left, or has stopped reading."""
    try:
        async with asyncio.timeout(limits.CLIENT_TIMEOUT_SECONDS):
            await response.prepare(request)
            if data:
                await response.write(data)
    except TimeoutError:
        break_off(request)
        raise ConnectionResetError("the client has stopped reading") from None


async def _confirm_access(request: web.Request) -> None:
    if confirm := request.get(CONFIRM_ACCESS):
        await confirm()


async def _keep_confirming_access(request: web.Request) -> None:
    while True:
        await asyncio.sleep(_CONFIRM_SECONDS)
        await _confirm_access(request)


def break_off(request: web.Request) -> None:
    if request.transport is not None:
        request.transport.abort()


async def chunked_reply(
    request: web.Request, response: web.StreamResponse, chunks: AsyncGenerator[bytes, None]
) -> web.StreamResponse:
    """An error before the first chunk is a status. A later one breaks the connection."""
    async with aclosing(chunks):
        await send(request, response, await anext(chunks, b""))
        try:
            async for chunk in chunks:
                await _confirm_access(request)
                await send(request, response, chunk)
        except ConnectionError:
            raise
        except Exception as error:
            failure_of(error)
            break_off(request)
    return response


async def list_reply(
    request: web.Request,
    read: ReadPage,
    limit: int,
    describe_rest: Callable[[str], Awaitable[dict[str, Any]]] | None = None,
) -> web.StreamResponse:
    """Up to `limit` items, or all if that is 0. Only a page of them is in memory at once."""
    fields = Fields(request.query.get("fields", ""))
    of_item = fields.below("items")
    in_parts = request.headers.get("Accept") == JSON_SEQUENCE

    async def chunks() -> AsyncGenerator[bytes, None]:
        """In parts, each is a list of its own (RFC 7464), so that gRPC can take them in turn."""
        token, given = request.query.get("listOptions.continue", ""), 0
        before, closing = b'{"items":[', b'{"items":null'  # Go writes an empty list as null.
        while True:
            items, token = await read(token, min(limit - given, _PAGE) if limit else _PAGE)
            given += len(items)
            if items and fields.keeps("items"):
                page = _encode([of_item.apply(item) for item in items])
                yield b'\x1e{"items":%b}\n' % page if in_parts else before + page[1:-1]
                before, closing = b",", b"]"
            if not token or 0 < limit <= given:
                break
            await asyncio.sleep(0)
        metadata = {"continue": token} if token else {}
        metadata |= await describe_rest(token) if describe_rest else {}
        end = b'"metadata":%b}' % _encode(fields.below("metadata").apply(metadata))
        yield b"\x1e{%b\n" % end if in_parts else b"%b,%b" % (closing, end)

    response = web.StreamResponse(headers={"Content-Type": JSON_SEQUENCE if in_parts else JSON})
    return await chunked_reply(request, response, chunks())


async def stream_reply(
    request: web.Request, results: AsyncGenerator[Any, None], *, open_after: float = 0
) -> web.StreamResponse:
    """Each result as `{"result": ...}`: a line of JSON, or a server-sent event if that is asked.

    An error within `open_after` seconds, and before the first result, is a status.
    """
    streams = request.app[OPEN_STREAMS]
    if len(streams) >= limits.STREAMS:
        raise Throttled(f"the server has {limits.STREAMS} streams open, which is its limit")
    as_events = _EVENT_STREAM in request.headers.get("Accept", "")
    frame = b"data: %b\n\n" if as_events else b"%b\n"
    headers = {"Content-Type": _EVENT_STREAM if as_events else JSON, "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)

    async def keep_open() -> None:
        await asyncio.sleep(open_after)
        with suppress(ConnectionError):
            await send(request, response, b"")
            while as_events:
                await asyncio.sleep(limits.HEARTBEAT_SECONDS)
                await send(request, response, b":\n\n")  # Argo's CLI parses any longer line.

    heartbeat = asyncio.create_task(keep_open())
    streams.add(asyncio.current_task())
    try:
        async with asyncio.TaskGroup() as tasks, aclosing(results):
            confirming, sent = tasks.create_task(_keep_confirming_access(request)), 0
            async for result in results:
                await _confirm_access(request)
                await send(request, response, frame % _encode({"result": result}))
                if (sent := sent + 1) % _MESSAGES_PER_TURN == 0:
                    await asyncio.sleep(0)
            confirming.cancel()
    except ExceptionGroup as group:
        error = group.exceptions[0]
        if isinstance(error, ConnectionError) or not response.prepared:
            raise error from None
        await send(request, response, frame % _encode({"error": _stream_error(error)}))
    finally:
        streams.discard(asyncio.current_task())
        heartbeat.cancel()
    return response


def _stream_error(error: Exception) -> dict[str, Any]:
    code, message = failure_of(error)
    return {
        "grpc_code": code.grpc_code,
        "http_code": code.http_status,
        "message": message,
        "http_status": HTTPStatus(code.http_status).phrase,
        "errorCode": code.name,
    }

"""A client for the Kubernetes API. Objects go in as JSON values or bytes, and come out as bytes.

Every method raises only `PortError`s. A read is repeated a few times through passing faults. A
write is repeated only when the server says that it did nothing, so `Unavailable` from a write means
that its outcome is unknown, and the caller settles that by reading.
"""

import asyncio
import copy
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from random import Random
from typing import Any, Self

import msgspec

from tiphys.base.backoff import Backoff
from tiphys.base.call_limiter import CallLimiter
from tiphys.base.errors import Throttled, Unavailable
from tiphys.kube.client.apis import PODS, Api
from tiphys.kube.client.errors import error_for
from tiphys.kube.client.rate_limit import RateLimit
from tiphys.kube.client.transport import Attachment, Request, Response, Transport

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# Metadata that makes the API server drop an object's `managedFields`, and stop keeping them until
# somebody applies it. Working them out is a large part of what a write costs it.
UNTRACKED: dict[str, Any] = {"managedFields": [{}]}
_DRY_RUN = {"dryRun": "All"}
_APPLY = "application/apply-patch+yaml"

# The API server gives up on a request after 60 seconds, so past that the connection is dead.
REQUEST_SECONDS = 65
ATTEMPTS = 5

# Called each time that a request is about to leave, after every queue and pause. It may raise.
LastCheck = Callable[[], None] | None


class Call(msgspec.Struct, frozen=True):
    """One finished request, for metrics."""

    verb: str
    plural: str
    status: int  # 0 if no answer came.
    seconds: float
    waited: float  # For our own rate limit.


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None


class RawList(msgspec.Struct):
    """One page. Each item keeps the whole page in memory until it is copied or dropped."""

    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


_decode_list = msgspec.json.Decoder(RawList).decode


class KubeClient:
    def __init__(
        self,
        transport: Transport,
        *,
        rate_limit: RateLimit | None = None,
        observe: Callable[[Call], None] | None = None,
        random: Random | None = None,
        attempts: int = ATTEMPTS,
        timeout: float = REQUEST_SECONDS,
        is_bounded: bool = False,
    ) -> None:
        """If it `is_bounded`, calls of one verb and collection queue for a `CallLimiter`."""
        self.random = random or Random()  # For all jitter, so that one seed replays a run.
        self.in_flight = 0
        self._transport = transport
        self._rate_limit = rate_limit
        self._observe = observe
        self._attempts = attempts
        self._timeout = timeout
        self._headers: dict[str, str] = {}
        self._limiters = (
            defaultdict[tuple[str, str], CallLimiter](CallLimiter) if is_bounded else None
        )

    def acting_as(self, authorization: str) -> Self:
        """A client on the same connections that sends this `Authorization` in place of ours."""
        other = copy.copy(self)
        other._headers = {"Authorization": authorization}
        return other

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    async def get(
        self, api: Api, namespace: str, name: str, *, metadata_only: bool = False
    ) -> bytes:
        """Read an object as it is now, never from a cache."""
        headers = {"Accept": METADATA if metadata_only else JSON}
        return await self.send(Request("GET", api.path(namespace, name), {}, headers), "Get", api)

    async def create(
        self,
        api: Api,
        namespace: str,
        body: Any,
        *,
        metadata_only: bool = False,
        dry_run: bool = False,
        last_check: LastCheck = None,
    ) -> bytes:
        query = _DRY_RUN if dry_run else {}
        request = _write("POST", api.path(namespace), body, JSON, metadata_only, query)
        return await self.send(request, "Create", api, last_check)

    async def replace(
        self,
        api: Api,
        namespace: str,
        name: str,
        body: Any,
        *,
        metadata_only: bool = False,
        dry_run: bool = False,
    ) -> bytes:
        """Write a whole object. Raises Conflict unless it carries the present version."""
        query = _DRY_RUN if dry_run else {}
        request = _write("PUT", api.path(namespace, name), body, JSON, metadata_only, query)
        return await self.send(request, "Update", api)

    async def patch(
        self,
        api: Api,
        namespace: str,
        name: str,
        body: Any,
        *,
        kind: str = MERGE_PATCH,
        subresource: str = "",
        metadata_only: bool = False,
    ) -> bytes:
        """A patch is unconditional unless it sets `metadata.resourceVersion` or `metadata.uid`."""
        path = api.path(namespace, name, subresource)
        return await self.send(_write("PATCH", path, body, kind, metadata_only, {}), "Patch", api)

    async def apply(
        self, api: Api, namespace: str, name: str, body: Any, *, dry_run: bool = False
    ) -> None:
        """Create the object, or set those of its fields that `body` has."""
        query = {"fieldManager": "tiphys", "force": "true"} | (_DRY_RUN if dry_run else {})
        request = _write("PATCH", api.path(namespace, name), body, _APPLY, True, query)
        await self.send(request, "Patch", api)

    async def delete(
        self,
        api: Api,
        namespace: str,
        name: str,
        *,
        uid: str = "",
        version: str = "",
        grace_seconds: int | None = None,
        orphan: bool = False,
        last_check: LastCheck = None,
    ) -> None:
        """What it owns goes too, unless `orphan`. Raises Conflict if its UID or version differs."""
        options: dict[str, Any] = {"propagationPolicy": "Orphan" if orphan else "Background"}
        wanted = {"uid": uid, "resourceVersion": version}
        if preconditions := {key: value for key, value in wanted.items() if value}:
            options["preconditions"] = preconditions
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        request = _write("DELETE", api.path(namespace, name), options, JSON, False, {})
        await self.send(request, "Delete", api, last_check)

    async def list_page(
        self,
        api: Api,
        namespace: str | None,
        *,
        selector: str = "",
        fields: str = "",
        limit: int = 500,
        after: str = "",
        not_older_than: str = "",
        metadata_only: bool = False,
    ) -> RawList:
        """One page. `tiphys.kube.client.listing` walks them all."""
        query = {"labelSelector": selector, "fieldSelector": fields, "limit": str(limit)}
        if after:
            query["continue"] = after
        elif not_older_than:
            query |= {"resourceVersion": not_older_than, "resourceVersionMatch": "NotOlderThan"}
        request = Request(
            "GET",
            api.path(namespace),
            {key: value for key, value in query.items() if value},
            {"Accept": METADATA_LIST if metadata_only else JSON},
        )
        try:
            return _decode_list(await self.send(request, "List", api))
        except msgspec.DecodeError as error:
            raise Unavailable(f"the list of {api.plural} was cut short: {error}") from None

    async def send(
        self, request: Request, verb: str, api: Api, last_check: LastCheck = None
    ) -> bytes:
        """Make any request, and return the body of its answer. `verb` and `api` label metrics."""
        backoff = Backoff(self.random)
        for _ in range(self._attempts - 1):
            try:
                return await self._send_once(request, verb, api, last_check)
            except Unavailable as error:
                if request.method != "GET" and not isinstance(error, Throttled):
                    raise
                await backoff.wait(error)
        return await self._send_once(request, verb, api, last_check)

    async def lines(
        self, request: Request, verb: str, api: Api, *, idle_seconds: float | None = None
    ) -> AsyncGenerator[bytes, None]:
        """Stream an answer line by line, without line ends: a watch, or a container's log.

        Raises Unavailable after `idle_seconds` of silence. Close it with `contextlib.aclosing`.
        """
        started = asyncio.get_running_loop().time()
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(self._timeout):
                    response = await stack.enter_async_context(self._open(request))
                    self._record(verb, api, response.status, started, 0)
                    if response.status >= 300:
                        body = await _read(response)
                        raise error_for(response.status, body, response.retry_after)
                unended: list[bytes] = []
                while True:
                    async with asyncio.timeout(idle_seconds):
                        chunk = await anext(response.chunks, None)
                    if chunk is None:
                        break
                    *whole, rest = chunk.split(b"\n")
                    for line in whole:
                        yield b"".join([*unended, line]) if unended else line
                        unended.clear()
                    if rest:
                        unended.append(rest)
            except TimeoutError:
                raise Unavailable(f"the API server went silent on {request.path}") from None
            if unended:
                yield b"".join(unended)

    def attach(
        self, namespace: str, pod: str, container: str
    ) -> AbstractAsyncContextManager[Attachment]:
        query = {"container": container, "stdin": "true", "stderr": "true"}
        return self._transport.attach(Request("GET", PODS.path(namespace, pod, "attach"), query))

    async def _send_once(
        self, request: Request, verb: str, api: Api, last_check: LastCheck
    ) -> bytes:
        exchange = partial(self._exchange, request, verb, api, last_check)
        if self._limiters is None:
            return await exchange()
        return await self._limiters[verb, api.plural].run(exchange)

    async def _exchange(
        self, request: Request, verb: str, api: Api, last_check: LastCheck
    ) -> bytes:
        waited = await self._rate_limit.wait() if self._rate_limit else 0
        if last_check is not None:
            last_check()
        started = asyncio.get_running_loop().time()
        status = 0
        self.in_flight += 1
        try:
            async with asyncio.timeout(self._timeout), self._open(request) as response:
                body = await _read(response)
                status = response.status
        except TimeoutError:
            raise Unavailable(
                f"no answer to {request.method} {request.path} in {self._timeout:g} seconds"
            ) from None
        finally:
            self.in_flight -= 1
            self._record(verb, api, status, started, waited)
        if status >= 300:
            raise error_for(status, body, response.retry_after)
        return body

    def _open(self, request: Request) -> AbstractAsyncContextManager[Response]:
        if self._headers:
            request = msgspec.structs.replace(request, headers=request.headers | self._headers)
        return self._transport.open(request)

    def _record(self, verb: str, api: Api, status: int, started: float, waited: float) -> None:
        if self._observe is not None:
            seconds = asyncio.get_running_loop().time() - started
            self._observe(Call(verb, api.plural, status, seconds, waited))


async def _read(response: Response) -> bytes:
    return b"".join([chunk async for chunk in response.chunks])


def _write(
    method: str, path: str, body: Any, kind: str, metadata_only: bool, query: Mapping[str, str]
) -> Request:
    headers = {"Content-Type": kind, "Accept": METADATA if metadata_only else JSON}
    content = body if isinstance(body, bytes) else msgspec.json.encode(body)
    return Request(method, path, dict(query), headers, content)

"""A watch that never ends: list in pages, follow, resume, and list again when history runs out."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from tiphys.base.backoff import Backoff
from tiphys.base.errors import PortError, Unavailable
from tiphys.base.log_throttle import LogThrottle
from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import JSON, METADATA, KubeClient
from tiphys.kube.client.errors import Expired, error_for
from tiphys.kube.client.listing import ANY_VERSION, PAGE_SIZE, list_pages
from tiphys.kube.client.transport import Request
from tiphys.ports.store import is_older
from tiphys.spec.types.base import ObjectMeta

log = logging.getLogger(__name__)

# Nothing is sent on a quiet watch, so the only way to notice a dead connection is to have the
# server end each one after this long, and to give up a little later.
WATCH_SECONDS = (50, 70)
GRACE_SECONDS = 10
# A watch that ends sooner than this, with no news, is reopened after a pause.
BRIEF_SECONDS = 0.5


class Event(msgspec.Struct, frozen=True):
    """An object exists in this state, or has gone (or no longer matches)."""

    metadata: ObjectMeta
    # The object's JSON. It is empty for a deletion that only a later list revealed, whose metadata
    # is then just the name, namespace, UID, version and labels last seen.
    body: bytes = b""
    deleted: bool = False


class _Envelope(msgspec.Struct):
    metadata: ObjectMeta


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_line = msgspec.json.Decoder(_Line).decode


def read_metadata(body: bytes | msgspec.Raw) -> ObjectMeta:
    """The metadata of any object, without decoding the rest."""
    return _decode_envelope(body).metadata


def watch(
    client: KubeClient,
    api: Api,
    namespace: str | None,
    *,
    selector: str = "",
    fields: str = "",
    metadata_only: bool = False,
    patient: bool = True,
    previews: bool = False,
    page_size: int = PAGE_SIZE,
) -> AsyncGenerator[Event | None, None]:
    """Every matching object, then None once, then each change, for ever.

    An object that was replaced by another of its name is first given as deleted. Faults are logged
    and overcome; unless `patient`, one that will not pass, such as Forbidden, is raised. With
    `previews`, what the server's cache has comes at once, and the current list then corrects it.
    """
    stream = _Watch(client, api, namespace, selector, fields, metadata_only, page_size)
    return stream.run(patient, previews)


class _Watch:
    def __init__(
        self,
        client: KubeClient,
        api: Api,
        namespace: str | None,
        selector: str,
        fields: str,
        metadata_only: bool,
        page_size: int,
    ) -> None:
        self._client = client
        self._api = api
        self._namespace = namespace
        self._selector = selector
        self._fields = fields
        self._metadata_only = metadata_only
        self._page_size = page_size
        self._version = ""  # Where to resume. Empty when a list must come first.
        self._known: dict[tuple[str, str], ObjectMeta] = {}

    async def run(self, patient: bool, previews: bool) -> AsyncGenerator[Event | None, None]:
        for event in await self._preview() if previews else ():
            yield event
        clock = asyncio.get_running_loop().time
        backoff = Backoff(self._client.random)
        listed = False
        log_throttle = LogThrottle(clock)
        while True:
            started, version = clock(), self._version
            try:
                async with aclosing(self._follow() if version else self._list()) as events:
                    async for event in events:
                        yield event
            except Expired:
                self._version = ""
                await backoff.wait()
                continue
            except PortError as error:
                if not patient and not isinstance(error, Unavailable):
                    raise
                if log_throttle.is_due(str(error)):
                    log.warning("Cannot watch %s, and will try again: %s", self._api.plural, error)
                if "Too large resource version" in str(error):
                    self._version = ""  # The cluster was restored from a backup.
                if clock() - started > WATCH_SECONDS[0]:
                    backoff.reset()
                await backoff.wait(error)
                continue
            if not listed:
                listed = True
                yield None
            if not version:
                continue
            log_throttle.reset()
            if self._version == version and clock() - started < BRIEF_SECONDS:
                await backoff.wait()
            else:
                backoff.reset()

    async def _preview(self) -> list[Event]:
        try:
            page = await self._client.list_page(
                self._api,
                self._namespace,
                selector=self._selector,
                fields=self._fields,
                metadata_only=self._metadata_only,
                limit=self._page_size,
                not_older_than=ANY_VERSION,
            )
        except PortError:
            return []  # The list that follows overcomes the fault, or reports it.
        return [each for item in page.items or () for each in self._note(read_metadata(item), item)]

    async def _list(self) -> AsyncGenerator[Event, None]:
        missing = dict.fromkeys(self._known)
        version = ""
        async for page in list_pages(
            self._client,
            self._api,
            self._namespace,
            selector=self._selector,
            fields=self._fields,
            metadata_only=self._metadata_only,
            limit=self._page_size,
        ):
            version = version or page.metadata.resource_version
            for item in page.items or ():
                metadata = read_metadata(item)
                missing.pop((metadata.namespace, metadata.name), None)
                for event in self._note(metadata, item):
                    yield event
        for key in missing:
            yield Event(self._known.pop(key), deleted=True)
        self._version = version

    async def _follow(self) -> AsyncGenerator[Event, None]:
        seconds = self._client.random.randint(*WATCH_SECONDS)
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
            "labelSelector": self._selector,
            "fieldSelector": self._fields,
        }
        request = Request(
            "GET",
            self._api.path(self._namespace),
            {key: value for key, value in query.items() if value},
            {"Accept": METADATA if self._metadata_only else JSON},
        )
        stream = self._client.lines(
            request, "Watch", self._api, idle_seconds=seconds + GRACE_SECONDS
        )
        async with aclosing(stream) as lines:
            async for text in lines:
                for event in self._read(text):
                    yield event

    def _read(self, text: bytes) -> list[Event]:
        try:
            line = _decode_line(text)
            if line.type == "ERROR":
                raise error_for(0, bytes(line.object))
            metadata = read_metadata(line.object)
        except msgspec.DecodeError as error:
            raise Unavailable(f"the watch was cut short: {error}") from None
        if is_older(metadata.resource_version, self._version):
            return []
        self._version = metadata.resource_version
        if line.type == "BOOKMARK":
            return []
        if line.type == "DELETED":
            self._known.pop((metadata.namespace, metadata.name), None)
            return [Event(metadata, bytes(line.object), deleted=True)]
        return self._note(metadata, line.object)

    def _note(self, metadata: ObjectMeta, body: msgspec.Raw) -> list[Event]:
        key = (metadata.namespace, metadata.name)
        before = self._known.get(key)
        if before is not None and before.resource_version == metadata.resource_version:
            return []
        # Annotations can be large, and there may be very many objects.
        self._known[key] = ObjectMeta(
            name=metadata.name,
            namespace=metadata.namespace,
            uid=metadata.uid,
            resource_version=metadata.resource_version,
            labels=metadata.labels,
        )
        event = Event(metadata, bytes(body))
        if before is not None and before.uid != metadata.uid:
            return [Event(before, deleted=True), event]
        return [event]

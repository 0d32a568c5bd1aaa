"""Answers what the engine asks about ConfigMaps, templates, caches and earlier runs."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable
from random import Random
from typing import Any

import msgspec

from tiphys.base.backoff import persist
from tiphys.base.errors import AlreadyExists, Conflict, Forbidden, NotFound, PortError, Unavailable
from tiphys.controller.estimates import Estimator
from tiphys.controller.shared_reads import SharedReads
from tiphys.engine.effects import (
    Answer,
    CacheEntry,
    Lookup,
    ReadCache,
    ReadConfigMap,
    ReadEstimates,
    ReadSigningKey,
    ReadTemplate,
    WriteCache,
)
from tiphys.ports.given import Given
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.problems import InvalidInput
from tiphys.spec.reuse import with_wish
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    Resource,
    Secret,
    WorkflowTemplate,
)

log = logging.getLogger(__name__)

_CACHE = "Cache"
_SIGNING_SECRET = "tiphys-signing-key"


class Lookups:
    def __init__(
        self,
        store: Store,
        given: Given,
        own_namespace: str | None,
        clock: Callable[[], float],
        random: Random,
    ) -> None:
        self._random = random
        self._store, self._given = store, given
        self.own_namespace = own_namespace
        self._clock = clock
        self.estimator = Estimator(store)
        self._keys: dict[str, bytes | None] = {}
        self._shared = SharedReads()
        self._cache_turn = asyncio.Lock()  # Spares a fan-out its conflicts on one ConfigMap.

    async def answer(self, workflow: ObjectMeta, lookup: Lookup) -> Answer:
        try:
            return Answer(
                lookup, await persist(lambda: self._look_up(workflow, lookup), self._random)
            )
        except NotFound:
            return Answer(lookup)
        except (PortError, InvalidInput) as error:
            return Answer(lookup, error=str(error))

    async def _look_up(self, workflow: ObjectMeta, lookup: Lookup) -> Any:
        namespace = workflow.namespace
        own_namespace = self.own_namespace or namespace
        match lookup:
            case ReadConfigMap(where, name):
                return await self._read(workflow, ConfigMap, where or own_namespace, name)
            case ReadTemplate(name, True):
                shared = await self._read(workflow, ClusterWorkflowTemplate, "", name)
                return with_wish(shared.spec, shared.metadata.annotations)
            case ReadTemplate(name, _):
                stored = await self._read(workflow, WorkflowTemplate, namespace, name)
                return with_wish(stored.spec, stored.metadata.annotations)
            case ReadEstimates(label, value):
                return await self.estimator.estimate(namespace, label, value)
            case ReadSigningKey():
                return await self._signing_key(own_namespace)
            case ReadCache():
                # A cache given to the run adds entries for it. Writes go to the shared one.
                seed = await self._given.find(workflow, ConfigMap, own_namespace, lookup.cache)
                if seed and (entry := _entry_in(seed, lookup.key)) and entry.node_id:
                    return entry
                async with self._cache_turn:
                    return await self._read_cache(own_namespace, lookup)
            case WriteCache():
                async with self._cache_turn:
                    return await self._write_cache(own_namespace, lookup)

    async def _read(
        self, workflow: ObjectMeta, kind: type[Resource], namespace: str, name: str
    ) -> Any:
        place = (kind, namespace, name)
        own = await self._given.find(workflow, *place)
        return own or await self._shared.read(place, lambda: self._store.get(*place))

    async def _signing_key(self, namespace: str) -> bytes | None:
        if namespace not in self._keys:
            metadata = ObjectMeta(name=_SIGNING_SECRET, namespace=namespace)
            try:
                try:
                    secret = await self._store.get(Secret, namespace, _SIGNING_SECRET)
                except NotFound:
                    fresh = Secret(metadata=metadata, data={"key": os.urandom(32)})
                    secret = await self._store.create(fresh)
            except AlreadyExists as error:
                raise Unavailable(str(error)) from error
            except Forbidden as error:
                log.warning(
                    "Restricted workflows read their templates anew on each load: %s", error
                )
                secret = Secret(metadata=metadata)
            self._keys[namespace] = secret.data.get("key") or None
        return self._keys[namespace]

    async def _read_cache(self, namespace: str, wanted: ReadCache) -> CacheEntry | None:
        cache = await self._store.get(ConfigMap, namespace, wanted.cache)
        entry = _entry_in(cache, wanted.key)
        if entry is None or not entry.node_id:
            return None

        def note_hit(cache: ConfigMap) -> None:
            if (current := _entry_in(cache, wanted.key)) is not None:
                current.last_hit_timestamp = to_timestamp(self._clock())
                cache.data[wanted.key] = msgspec.json.encode(current).decode()

        if entry.last_hit_timestamp != to_timestamp(self._clock()):
            with contextlib.suppress(Conflict):
                await self._store.edit(ConfigMap, namespace, wanted.cache, note_hit)
        return entry

    async def _write_cache(self, namespace: str, wish: WriteCache) -> None:
        entry = msgspec.json.decode(wish.entry, type=CacheEntry)
        entry.creation_timestamp = entry.last_hit_timestamp = to_timestamp(self._clock())
        text = msgspec.json.encode(entry).decode()

        def put(cache: ConfigMap) -> None:
            _check_label(cache)
            cache.data[wish.key] = text

        try:
            try:
                await self._store.edit(ConfigMap, namespace, wish.cache, put)
            except NotFound:
                labels = {keys.CONFIG_MAP_TYPE: _CACHE}
                metadata = ObjectMeta(name=wish.cache, namespace=namespace, labels=labels)
                await self._store.create(ConfigMap(metadata=metadata, data={wish.key: text}))
        except (AlreadyExists, Conflict) as error:
            raise Unavailable(str(error)) from error
        except Unavailable:
            raise
        except PortError as error:
            raise PortError(f"error creating cache entry: {error}") from error


def _check_label(cache: ConfigMap) -> None:
    # Otherwise any author could write to any ConfigMap of the controller's, its settings too.
    if cache.metadata.labels.get(keys.CONFIG_MAP_TYPE) != _CACHE:
        raise PortError(
            f"memoization ConfigMap {cache.metadata.name} doesn't have the label "
            f"{keys.CONFIG_MAP_TYPE}: {_CACHE}, refusing to use it"
        )


def _entry_in(cache: ConfigMap, key: str) -> CacheEntry | None:
    from tiphys.spec.yaml.reading import decode

    _check_label(cache)
    if not cache.data.get(key):
        return None
    try:
        return decode(cache.data[key], CacheEntry, strict=False)
    except InvalidInput as error:
        raise PortError(f"malformed cache entry '{key}': {error}") from None

"""Removing memoization entries: those whose artifacts go, and those that nothing has hit lately.

As in Argo, the second is off by default.
"""

import contextlib
import logging
from collections.abc import Iterable, Mapping
from functools import partial

import msgspec

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.engine.effects import CacheEntry
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.store import Store
from tiphys.spec import keys
from tiphys.spec.locations import key_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.spec.types.values import Outputs

log = logging.getLogger(__name__)

_PAGE_SIZE = 20


def read_cache_gc_settings(environment: Mapping[str, str]) -> tuple[float, float]:
    """How often to look (0 for never), and how long an entry may go without a hit."""
    try:
        period = parse_duration(environment.get("CACHE_GC_PERIOD") or "0s")
        return period, parse_duration(environment.get("CACHE_GC_AFTER_NOT_HIT_DURATION") or "30s")
    except ExpressionError as error:
        log.error("Caches are not collected, since a CACHE_GC_ variable is invalid: %s", error)
        return 0, 0


async def forget_entries(
    store: Store, own_namespace: str | None, workflow: Workflow, doomed: Iterable[Artifact]
) -> None:
    """Those of the workflow's steps that name one of these artifacts."""
    gone = {key_of(each) for each in doomed}

    def names_one(outputs: Outputs | None) -> bool:
        return outputs is not None and not gone.isdisjoint(map(key_of, outputs.artifacts))

    def forget(entries: set[str], cache: ConfigMap) -> None:
        for key in entries & cache.data.keys():
            # Another workflow may have filled it since, with files of its own.
            with contextlib.suppress(msgspec.DecodeError):
                if names_one(msgspec.json.decode(cache.data[key], type=CacheEntry).outputs):
                    del cache.data[key]

    caches: dict[str, set[str]] = {}
    for node in workflow.status.nodes.values():
        if (status := node.memoization_status) and names_one(node.outputs):
            caches.setdefault(status.cache_name, set()).add(status.key)
    namespace = own_namespace or workflow.metadata.namespace
    for name, entries in caches.items():
        with contextlib.suppress(NotFound):
            await store.edit(ConfigMap, namespace, name, partial(forget, entries))


async def collect_caches(store: Store, namespace: str | None, unused_since: float) -> None:
    selector, after = f"{keys.CONFIG_MAP_TYPE}=Cache", ""
    while True:
        page = await store.list(
            ConfigMap, namespace, selector=selector, limit=_PAGE_SIZE, after=after
        )
        for cache in page.items:
            try:
                with contextlib.suppress(NotFound):
                    await _collect(store, cache, unused_since)
            except Unavailable:
                raise
            except PortError as error:
                log.warning("Cache %s was not collected: %s", cache.metadata.name, error)
        if not (after := page.next):
            return


async def _collect(store: Store, cache: ConfigMap, unused_since: float) -> None:
    def prune(each: ConfigMap) -> None:
        each.data = {k: text for k, text in each.data.items() if not _is_stale(text, unused_since)}

    meta, size = cache.metadata, len(cache.data)
    prune(cache)
    if not cache.data:
        await store.delete(
            ConfigMap, meta.namespace, meta.name, uid=meta.uid, version=meta.resource_version
        )
    elif len(cache.data) < size:
        await store.edit(ConfigMap, meta.namespace, meta.name, prune)


def _is_stale(text: str, unused_since: float) -> bool:
    try:
        entry = msgspec.json.decode(text)
        last_used = entry.get("lastHitTimestamp") or entry["creationTimestamp"]
        return to_seconds(last_used) < unused_since
    except (msgspec.DecodeError, AttributeError, KeyError, TypeError, ValueError):
        return False  # It is not an entry, and not ours to remove.

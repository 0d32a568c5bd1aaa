"""Memoization: a template's outputs, kept under a key."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from tiphys.engine.effects import CacheEntry, ReadCache, WriteCache
from tiphys.engine.errors import SpecError
from tiphys.engine.numbers import seconds
from tiphys.spec.status import MemoizationStatus, Node
from tiphys.spec.template import Template
from tiphys.spec.times import to_seconds
from tiphys.spec.values import Outputs

if TYPE_CHECKING:
    from tiphys.engine.run import Run

_KEY = re.compile(r"[a-zA-Z0-9][-a-zA-Z0-9]*")


class Cached(NamedTuple):
    status: MemoizationStatus
    outputs: Outputs | None


def read(run: Run, template: Template) -> Cached | None:
    memoize = template.memoize
    if memoize is None:
        return None
    if memoize.cache is None or memoize.cache.config_map is None:
        raise SpecError("memoize.cache.configMap.name is required")
    if not _KEY.fullmatch(memoize.key):
        raise SpecError(f"invalid cache key: {memoize.key} (use letters, digits and hyphens)")
    cache = memoize.cache.config_map.name
    max_age = seconds(memoize.max_age, "memoize.maxAge") if memoize.max_age else None
    entry: CacheEntry | None = run.need(ReadCache(cache, memoize.key))
    if entry is not None and max_age is not None:
        made = entry.creation_timestamp
        entry = entry if made and run.now - to_seconds(made) <= max_age else None
    status = MemoizationStatus(hit=entry is not None, key=memoize.key, cache_name=cache)
    return Cached(status, entry.outputs if entry else None)


def write(run: Run, node: Node, outputs: Outputs | None) -> None:
    status = node.memoization_status
    if status is not None and not status.hit:
        entry = msgspec.json.encode(CacheEntry(node.id, outputs))
        run.need(WriteCache(status.cache_name, status.key, entry))

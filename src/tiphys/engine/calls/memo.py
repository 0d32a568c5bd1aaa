"""Memoization: a template's outputs, kept under a key."""

from __future__ import annotations

import re
from typing import NamedTuple

import msgspec
from msgspec import structs

from tiphys.engine.calls.call import Call
from tiphys.engine.context import Context
from tiphys.engine.effects import CacheEntry, ReadCache, WriteCache
from tiphys.engine.errors import SpecError
from tiphys.engine.values.numbers import seconds
from tiphys.spec.times import to_seconds
from tiphys.spec.types.status import MemoizationStatus, Node
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs

# All entries of a cache share one ConfigMap, so a longer result is kept only if it is read.
LONGEST_UNREAD_RESULT = 4096
_KEY = re.compile(r"[a-zA-Z0-9][-a-zA-Z0-9]*")


class Cached(NamedTuple):
    status: MemoizationStatus
    outputs: Outputs | None


def keeps_result(template: Template) -> bool:
    """Its entry holds its standard output, since a later caller may read that."""
    return template.memoize is not None and (template.script or template.container) is not None


def as_shown(call: Call, outputs: Outputs | None) -> Outputs | None:
    """A node has a result only if something reads it, as it would without the cache."""
    is_unread = call.binding and keeps_result(call.template) and not call.captures_result()
    return structs.replace(outputs, result=None) if outputs and is_unread else outputs


def read(call: Call) -> Cached | None:
    context, template = call.context, call.template
    memoize = template.memoize
    if memoize is None or template.name in context.retry_record.uncached:
        return None
    if memoize.cache is None or memoize.cache.config_map is None:
        raise SpecError("memoize.cache.configMap.name is required")
    if not _KEY.fullmatch(memoize.key):
        raise SpecError(f"invalid cache key: {memoize.key} (use letters, digits and hyphens)")
    cache = memoize.cache.config_map.name
    max_age = seconds(memoize.max_age, "memoize.maxAge") if memoize.max_age else None
    entry: CacheEntry | None = context.need(ReadCache(cache, memoize.key))
    if entry is not None and max_age is not None:
        made = entry.creation_timestamp
        entry = entry if made and context.now - to_seconds(made) <= max_age else None
    if entry is not None and not _serves(entry, call):
        entry = None
    status = MemoizationStatus(hit=entry is not None, key=memoize.key, cache_name=cache)
    return Cached(status, entry.outputs if entry else None)


def _serves(entry: CacheEntry, call: Call) -> bool:
    template = call.template
    if template.name in call.context.retry_record.refreshed:
        return False
    needs_result = call.captures_result() and (keeps_result(template) or template.container_set)
    return not needs_result or (entry.outputs is not None and entry.outputs.result is not None)


def write(context: Context, node: Node, outputs: Outputs | None) -> None:
    status = node.memoization_status
    if status is not None and not status.hit and not context.steps.has_stub:
        entry = msgspec.json.encode(CacheEntry(node.id, outputs))
        context.need(WriteCache(status.cache_name, status.key, entry))

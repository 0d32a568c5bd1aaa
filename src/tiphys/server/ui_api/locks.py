"""The route behind the page of locks."""

import asyncio
from contextlib import suppress

import msgspec

from tiphys.base.errors import Forbidden, NotFound, PortError
from tiphys.explain.locks import recorded_locks
from tiphys.operations.requests import Refused
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.workflows import selection_of
from tiphys.server.sites.site import Site
from tiphys.server.ui_api.lock_queues import Lock, LockQueues, concerns_steps, holds_any, locks_of
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.selection import Selection
from tiphys.spec.locks import is_in_database
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.spec.types.status import COMPLETED

routes = Routes()

_MOST_READ_WHOLE = 200
_TABLE_SECONDS = 5


@routes.add("GET", f"{OWN}/locks/{{namespace}}", optional=("namespace",))
async def locks(call: Call) -> list[Lock]:
    selection = selection_of(call)
    await call.caller.require("list", "workflows", selection.namespace)
    wanted, summaries = await _find_users(call.site, selection)
    concerned = [each for each in summaries if locks_of(each) & wanted and concerns_steps(each)]
    concerned.sort(key=holds_any, reverse=True)
    whole = {}
    for metadata in (summary.metadata for summary in concerned[:_MOST_READ_WHOLE]):
        with suppress(NotFound):
            read = await call.site.store.get(Workflow, metadata.namespace, metadata.name)
            whole[read.metadata.uid] = read
    queues = LockQueues(whole.get(each.metadata.uid, each) for each in summaries)
    names = sorted(wanted & queues.locks.keys())
    followed = await _follow_tables(call.site, queues, names)
    for summary in concerned[_MOST_READ_WHOLE:]:
        awaited = {lock for lock, _ in recorded_locks(summary, held=False)}
        for name in awaited - followed:
            queues.locks[name].unread += 1
    hidden = set()
    for namespace in {summary.metadata.namespace for summary in summaries}:
        try:
            await call.caller.require("list", "workflows", namespace)
        except Forbidden:
            hidden.add(namespace)
    found = [queues.listed(name, hidden) for name in names]
    for lock in found:
        if not lock.is_mutex:
            lock.limit = await _configured_limit(call, lock.name) or lock.limit
    return found


async def _find_users(site: Site, selection: Selection) -> tuple[set[str], list[Workflow]]:
    """The locks that the selected workflows use, and all that use any, from every namespace."""
    await site.index.settle()
    unfinished = [e for e in site.index.newest_first() if e.phase not in COMPLETED]
    unfinished.sort(key=lambda entry: entry.arrival)
    wanted: set[str] = set()
    summaries = []
    for entry in filter(Selection("", site.scoped("")).matches, unfinished):
        summary = msgspec.json.decode(entry.summary(), type=Workflow)
        if names := {name for name in locks_of(summary) if name.count("/") >= 2}:
            summaries.append(summary)
            wanted |= names if selection.matches(entry) else set()
    return wanted, summaries


async def _follow_tables(site: Site, queues: LockQueues, names: list[str]) -> set[str]:
    """The locks whose table could be read. One machine keeps them all in a database."""
    stored = {
        queues.locks[name].table_name: name
        for name in names
        if not site.is_cluster or is_in_database(name)
    }
    if not stored:
        return set()
    try:
        async with asyncio.timeout(_TABLE_SECONDS):
            claims = await (await site.limits()).claims_on(stored)
    except (PortError, Refused, TimeoutError):
        return set()
    for lock, name in stored.items():
        queues.follow_table(name, claims[lock], is_shared=site.is_cluster)
    return set(stored.values())


async def _configured_limit(call: Call, lock: str) -> int:
    """0 unless it is in a ConfigMap or a database that the caller may read."""
    match lock.split("/"):
        case [namespace, "ConfigMap", name, key]:
            with suppress(PortError, KeyError, ValueError):
                return int((await call.caller.store.get(ConfigMap, namespace, name)).data[key])
        case [namespace, "Database", key]:
            with suppress(PortError, Refused):
                await call.caller.require("get", "workflows", namespace)
                return await (await call.site.limits()).get(namespace, key)
    return 0

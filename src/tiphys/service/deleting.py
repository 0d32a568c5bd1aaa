"""Deleting an object only if it is as its user saw it."""

import asyncio
from contextlib import suppress

from tiphys.base.errors import Conflict
from tiphys.operations.steering import has_ended
from tiphys.ports.store import Store
from tiphys.service.consent import CONSENT
from tiphys.spec import keys
from tiphys.spec.deletion import others_finalizers
from tiphys.spec.types.kinds import Resource, Workflow

_TRIES = 5
_ARCHIVING_POLLS = 40
_POLL_SECONDS = 0.25


async def delete_as_seen(
    store: Store, kind: type[Resource], namespace: str, name: str, orphan: bool
) -> None:
    consent = CONSENT.get()
    for tries_left in reversed(range(_TRIES)):
        found = await store.get(kind, namespace, name)
        if consent.is_thorough:
            found = await _wait_for_archiving(store, found)
        consent.check(found)
        uid, version = found.metadata.uid, found.metadata.resource_version
        is_running = isinstance(found, Workflow) and not has_ended(found)
        if is_running and consent.is_thorough and (held := others_finalizers(found.metadata)):
            raise Conflict(
                f"The finalizer {held[0]} would keep {name} running, and it could be archived "
                "when it ends, so nothing was deleted. Terminate it first."
            )
        # A running workflow may be written too often for its version to be met. It is worth trying
        # where it must not end, and so begin to be archived, between here and its deletion.
        if is_running and not (consent.is_thorough and tries_left):
            version = ""
        with suppress(Conflict):
            return await store.delete(
                kind, namespace, name, uid=uid, version=version, orphan=orphan
            )
    raise Conflict(f"{name} keeps changing, so it was not deleted")


async def _wait_for_archiving(store: Store, found: Resource) -> Resource:
    """A copy that is on its way to the archive could arrive after the deletion there."""
    namespace, name = found.metadata.namespace, found.metadata.name
    for _ in range(_ARCHIVING_POLLS):
        if found.metadata.labels.get(keys.ARCHIVING_STATUS) != keys.ARCHIVING_PENDING:
            return found
        await asyncio.sleep(_POLL_SECONDS)
        found = await store.get(type(found), namespace, name)
    raise Conflict(
        f"{name} is still being archived, so nothing was deleted. "
        "Try again, or delete it without its copy in the archive."
    )

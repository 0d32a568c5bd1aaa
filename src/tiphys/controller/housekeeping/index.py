"""The little that housekeeping remembers of each workflow, all of it from metadata."""

import sys
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from msgspec import Struct

from tiphys.controller.work_queue import Key
from tiphys.spec import keys
from tiphys.spec.deletion import is_going
from tiphys.spec.types.base import ObjectMeta


class Entry(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str
    version: str
    generation: int
    created: str
    outcome: str  # The phase once it has completed, and "" until then.
    awaits_archive: bool
    is_deleting: bool
    cron: str  # The name of the CronWorkflow that it is labelled with,
    cron_uid: str  # and the UID of the one that owns it.

    @property
    def key(self) -> Key:
        return self.namespace, self.name

    @property
    def is_done(self) -> bool:
        """Nothing stands in the way of deleting it."""
        return bool(self.outcome) and not self.awaits_archive and not self.is_deleting


def entry_of(meta: ObjectMeta) -> Entry:
    labels = meta.labels
    completed = labels.get(keys.COMPLETED) == "true"
    owners = (
        each.get("uid") for each in meta.owner_references if each.get("kind") == "CronWorkflow"
    )
    return Entry(
        namespace=sys.intern(meta.namespace),
        name=meta.name,
        uid=meta.uid,
        version=meta.resource_version,
        generation=meta.generation,
        created=meta.creation_timestamp or "",
        outcome=sys.intern(labels.get(keys.PHASE) or "Unknown") if completed else "",
        awaits_archive=completed and labels.get(keys.ARCHIVING_STATUS) == keys.ARCHIVING_PENDING,
        is_deleting=is_going(meta),
        cron=sys.intern(labels.get(keys.CRON_WORKFLOW, "")),
        cron_uid=str(next(owners, "")),
    )


# Raises Conflict if the workflow has changed since, as it has if somebody has retried it.
Delete: TypeAlias = Callable[[Entry], Awaitable[None]]

"""The Store: where workflows and the objects that they refer to are kept."""

from collections.abc import AsyncIterator, Callable, Collection
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow

R = TypeVar("R", bound=Resource)


class Page(Struct, Generic[R], frozen=True):
    items: list[R]
    next: str = ""  # Pass it as `after` for the next page. Only an empty one ends the list.


class Change(Struct, frozen=True):
    """An object was written or deleted. It carries no body: the reader gets what is true now."""

    metadata: ObjectMeta
    deleted: bool = False


def is_older(version: str, than: str) -> bool:
    """Whether one version precedes another of the same collection, as far as that can be told."""
    return version.isdecimal() and than.isdecimal() and int(version) < int(than)


class Store(Protocol):
    """Every method may raise a `PortError`. Cluster-wide objects have the namespace ""."""

    async def create(self, resource: R) -> R:
        """Store a new object. It gets a UID, a version, a creation time and any generated name."""

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """Read the object as it is now. A Workflow comes with all its `status.nodes`."""

    async def list(
        self,
        kind: type[R],
        namespace: str | None = None,
        *,
        selector: str = "",
        limit: int = 500,
        after: str = "",
    ) -> Page[R]:
        """One page of the objects that match a label selector, in any namespace if None.

        Workflows come as summaries, without nodes and stored templates.
        """

    async def edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R:
        """Read the object, let `change` alter it in place, and write it back atomically.

        `change` may be called more than once. If it raises, so does this, and nothing is written.
        """

    async def delete(
        self,
        kind: type[R],
        namespace: str,
        name: str,
        *,
        uid: str = "",
        version: str = "",
        orphan: bool = False,
    ) -> None:
        """Delete the object, or raise Conflict if it is not of that UID and version.

        One that has finalizers gets a deletion time instead, and goes when the last is removed.
        A store that deletes what an object owns does not do so under `orphan`.
        """

    async def save(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        """Write a workflow that the controller has advanced, and update its version in place.

        Only its metadata, its status and the nodes with those IDs differ from what was last read or
        saved. Raises Conflict if it has been written since, and NotFound if it is gone. The caller
        leaves it alone until this returns. A list of children may have been appended to, or
        replaced by another, but not otherwise altered.
        """

    def watch(self, kind: type[R], *, selector: str = "") -> AsyncIterator[Change | None]:
        """Every matching object, then None once all have been given, then each change, for ever.

        Changes to one object may be merged. An object that stops matching counts as deleted. Faults
        are overcome inside, so this never raises or ends.
        """

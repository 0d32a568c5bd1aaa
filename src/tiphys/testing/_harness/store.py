"""The Store of one test, in memory."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from itertools import count, islice
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.ports.store import Change, Page
from tiphys.spec.object_names import why_unstorable
from tiphys.spec.selectors import parse_selector
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.spec.types.status import Node, WorkflowStatus, without_large_parts

R = TypeVar("R", bound=Resource)
T = TypeVar("T")

_UID = "00000000-0000-4000-8000-{:012x}"  # Counted, so that every run of a test has the same.


class MemoryStore:
    """What goes in or out is copied, so a load after a conflict has only what was saved."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._objects: dict[tuple[type[Resource], str, str], Any] = {}
        self._watchers: dict[asyncio.Queue[ObjectMeta], type[Resource]] = {}
        self._uids, self._versions = count(), count(1)

    def peek(self, kind: type[R], namespace: str, name: str) -> R:
        """The stored object itself, which the caller must not alter."""
        found: R | None = self._objects.get((kind, namespace if kind.namespaced else "", name))
        if found is None:
            raise NotFound(f'{kind.__name__} "{name}" not found')
        return found

    async def create(self, resource: R) -> R:
        created = _copy(resource)
        metadata = created.metadata
        metadata.namespace = metadata.namespace if created.namespaced else ""
        if fault := why_unstorable(created):
            raise PortError(fault)
        if _key(created) in self._objects:
            raise AlreadyExists(f'{type(created).__name__} "{metadata.name}" already exists')
        metadata.uid = _UID.format(next(self._uids))
        metadata.creation_timestamp = to_timestamp(self._clock())
        self._put(created)
        return _copy(created)

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        return _copy(self.peek(kind, namespace, name))

    async def list(
        self,
        kind: type[R],
        namespace: str | None = None,
        *,
        selector: str = "",
        limit: int = 500,
        after: str = "",
    ) -> Page[R]:
        wanted = parse_selector(selector)
        found = [
            each
            for (own_kind, own_namespace, _), each in self._objects.items()
            if own_kind is kind and own_namespace in ("", namespace or own_namespace)
            if wanted.matches(each.metadata.labels)
        ]
        first = int(after or 0)
        end = first + (limit or len(found))
        return Page(
            [_copy(each) for each in found[first:end]], str(end) if end < len(found) else ""
        )

    async def edit(
        self, kind: type[R], namespace: str, name: str, change: Callable[[R], None]
    ) -> R:
        edited = await self.get(kind, namespace, name)
        change(edited)
        self._put(edited)
        return _copy(edited)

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
        raise PortError("nothing is deleted during a test")

    async def save(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        metadata, status = workflow.metadata, workflow.status
        stored = self.peek(Workflow, metadata.namespace, metadata.name)
        if stored.metadata.resource_version != metadata.resource_version:
            raise Conflict(f'Workflow "{metadata.name}" has been modified since it was read')
        nodes = stored.status.nodes
        # New nodes keep the order in which they were made, which is the order of a test's results.
        added = [*islice(reversed(status.nodes), len(status.nodes) - len(nodes))]
        for key in dict.fromkeys([*reversed(added), *changed_nodes]):
            nodes[key] = _copy_node(status.nodes[key])
        stored.metadata, stored.status = _copy(metadata), _copy_status(status, nodes)
        # The only watcher is the controller that saves, and it would take a turn to hear of this.
        metadata.resource_version = stored.metadata.resource_version = str(next(self._versions))

    async def watch(self, kind: type[R], *, selector: str = "") -> AsyncIterator[Change | None]:
        wanted, changes = parse_selector(selector), asyncio.Queue[ObjectMeta]()
        present = [each.metadata for each in self._objects.values() if type(each) is kind]
        self._watchers[changes] = kind
        try:
            for metadata in present:
                if wanted.matches(metadata.labels):
                    yield Change(metadata)
            yield None
            while True:
                metadata = await changes.get()
                yield Change(metadata, deleted=not wanted.matches(metadata.labels))
        finally:
            del self._watchers[changes]

    def _put(self, resource: Resource) -> None:
        resource.metadata.resource_version = str(next(self._versions))
        self._objects[_key(resource)] = resource
        for changes, kind in self._watchers.items():
            if type(resource) is kind:
                changes.put_nowait(resource.metadata)


def _key(resource: Resource) -> tuple[type[Resource], str, str]:
    return type(resource), resource.metadata.namespace, resource.metadata.name


def _copy(value: T) -> T:
    """Through JSON, as in any other store."""
    return msgspec.json.decode(msgspec.json.encode(value), type=type(value))


def _copy_node(node: Node) -> Node:
    """Only its children are added to in place. Its other values are replaced whole."""
    return structs.replace(node, children=node.children and node.children.copy())


def _copy_status(status: WorkflowStatus, nodes: dict[str, Node]) -> WorkflowStatus:
    """Templates are large and frozen, so they are shared."""
    return structs.replace(
        _copy(without_large_parts(status)),
        nodes=nodes,
        stored_templates=dict(status.stored_templates),
        stored_workflow_template_spec=status.stored_workflow_template_spec,
    )

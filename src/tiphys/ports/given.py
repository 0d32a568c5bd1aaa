"""The objects that were given to a run: templates, ConfigMaps and Secrets that only it sees."""

from typing import Protocol, TypeVar

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource

R = TypeVar("R", bound=Resource)


class Reader(Protocol):
    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """Raises NotFound."""


class Given:
    """This one is for a cluster, where a run has no objects of its own."""

    async def find(
        self, workflow: ObjectMeta, kind: type[R], namespace: str, name: str
    ) -> R | None:
        return None

    async def all_of(self, workflow: ObjectMeta, kind: type[R]) -> list[R]:
        return []

    def seen_by(self, workflow: ObjectMeta, store: Reader) -> Reader:
        """The workflow's own objects, and behind them the stored ones."""
        return _Seen(self, workflow, store)


class _Seen:
    def __init__(self, given: Given, workflow: ObjectMeta, store: Reader) -> None:
        self._given, self._workflow, self._store = given, workflow, store

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        own = await self._given.find(self._workflow, kind, namespace, name)
        return own or await self._store.get(kind, namespace, name)

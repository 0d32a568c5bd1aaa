"""The objects that were given to a run: templates, ConfigMaps and Secrets that only it sees."""

from typing import Protocol, TypeVar

from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource

R = TypeVar("R", bound=Resource)


class Reader(Protocol):
    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        """Raises NotFound."""


class Given(Protocol):
    async def find(
        self, workflow: ObjectMeta, kind: type[R], namespace: str, name: str
    ) -> R | None:
        """The workflow's own object of that name, if it has one."""

    async def all_of(self, workflow: ObjectMeta, kind: type[R]) -> list[R]:
        """Its own objects of one kind."""

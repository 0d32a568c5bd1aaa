"""How the objects that were given to a run combine with the stored ones."""

from tiphys.ports.given import Given, R, Reader
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import ObjectMeta


class NothingGiven:
    """For a cluster, where a run has no objects of its own."""

    async def find(
        self, workflow: ObjectMeta, kind: type[R], namespace: str, name: str
    ) -> R | None:
        return None

    async def all_of(self, workflow: ObjectMeta, kind: type[R]) -> list[R]:
        return []


async def project_of(given: Given, workflow: ObjectMeta) -> Project | None:
    return await given.find(workflow, Project, "", "")


class WorkflowReader:
    """Reads what one workflow sees: its own objects, and behind them the stored ones."""

    def __init__(self, workflow: ObjectMeta, given: Given, store: Reader) -> None:
        self._workflow, self._given, self._store = workflow, given, store

    async def get(self, kind: type[R], namespace: str, name: str) -> R:
        own = await self._given.find(self._workflow, kind, namespace, name)
        return own or await self._store.get(kind, namespace, name)

"""Which holders of locks a stored workflow records, for one that no process is running."""

from tiphys.base.errors import NotFound
from tiphys.engine.locks import holder_of, stored_holdings
from tiphys.local.store.store import SqliteStore
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Phase


class StoredHolders:
    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        # Each with the workflow's version, since waiters ask several times a second.
        self._known: dict[tuple[str, str], tuple[str, set[str]]] = {}

    async def of(self, namespace: str, name: str) -> set[str] | None:
        """None if the workflow has ended, or is gone."""
        version, holders = self._known.pop((namespace, name), ("", set()))
        try:
            metadata = await self._store.get_metadata(Workflow, namespace, name)
            if metadata.resource_version != version:
                workflow = await self._store.get(Workflow, namespace, name)
                if workflow.status.phase in COMPLETED:
                    return None
                holders = set(stored_holdings(workflow))
                if workflow.status.phase == Phase.RUNNING:
                    holders.add(holder_of(workflow))  # The status omits slots of `parallelism`.
        except NotFound:
            return None
        self._known[namespace, name] = metadata.resource_version, holders
        return holders

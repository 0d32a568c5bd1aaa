"""The sizes of database semaphores, and who holds or awaits the locks of a database."""

from collections.abc import Iterable

import sqlalchemy as sa

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.sql.database import Database
from tiphys.sql.locks.tables import LockTables, queue_order, row_name
from tiphys.sql.settings import LockSettings

LARGEST_LIMIT = 2**31 - 1


class SemaphoreLimits:
    """Waiters notice a new limit at their controller's next poll."""

    def __init__(self, database: Database, settings: LockSettings | None = None) -> None:
        tables = LockTables(settings or LockSettings())
        self._database, self._schema, self._table = database, tables.schema, tables.limits
        self._state = tables.state

    async def get(self, namespace: str, key: str) -> int:
        query = sa.select(self._table.c.sizelimit).where(self._row(namespace, key))
        row = await self._database.read(self._schema, lambda db: db.execute(query).first())
        if row is None:
            raise _not_found(namespace, key)
        return int(row.sizelimit or 0)

    async def create(self, namespace: str, key: str, limit: int) -> None:
        insert = self._table.insert().values(name=f"{namespace}/{key}", sizelimit=_checked(limit))
        try:
            await self._database.write(self._schema, lambda db: db.execute(insert))
        except Conflict:
            raise AlreadyExists(
                f'Database sync limit "{key}" already exists in namespace "{namespace}".'
            ) from None

    async def update(self, namespace: str, key: str, limit: int) -> None:
        await self._change(self._table.update().values(sizelimit=_checked(limit)), namespace, key)

    async def set(self, namespace: str, key: str, limit: int) -> None:
        try:
            await self.create(namespace, key, limit)
        except AlreadyExists:
            await self.update(namespace, key, limit)

    async def delete(self, namespace: str, key: str) -> None:
        await self._change(self._table.delete(), namespace, key)

    async def claims_on(self, locks: Iterable[str]) -> dict[str, dict[str, bool]]:
        """By lock, each claimant in the order that they are served, and whether it holds."""
        by_row, row = {row_name(lock): lock for lock in locks}, self._state.c
        query = sa.select(row.name, row.workflowkey, row.held).where(row.name.in_(by_row))

        def read(db: sa.Connection) -> dict[str, dict[str, bool]]:
            found: dict[str, dict[str, bool]] = {lock: {} for lock in by_row.values()}
            for name, holder, held in db.execute(query.order_by(*queue_order(db, self._state))):
                if name in by_row:  # A database may compare names without regard to case.
                    found[by_row[name]][holder] = bool(held)
            return found

        return await self._database.read(self._schema, read)

    async def close(self) -> None:
        await self._database.close()

    async def _change(self, change: sa.Update | sa.Delete, namespace: str, key: str) -> None:
        statement = change.where(self._row(namespace, key))
        if not await self._database.write(self._schema, lambda db: db.execute(statement).rowcount):
            raise _not_found(namespace, key)

    def _row(self, namespace: str, key: str) -> sa.ColumnElement[bool]:
        return self._table.c.name == f"{namespace}/{key}"


def _checked(limit: int) -> int:
    if not 0 <= limit <= LARGEST_LIMIT:
        raise PortError(f"a limit must be between 0 and {LARGEST_LIMIT}, not {limit}")
    return limit


def _not_found(namespace: str, key: str) -> NotFound:
    return NotFound(f'Database sync limit "{key}" not found in namespace "{namespace}".')

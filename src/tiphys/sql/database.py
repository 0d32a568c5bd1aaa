"""A database that the event loop can use: transactions in threads, with the ports' errors."""

import asyncio
import contextlib
import sqlite3
import zlib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from tiphys.base.errors import Conflict, NotFound, PortError, TooLarge, Unavailable
from tiphys.base.sqlite_faults import damaged, explained
from tiphys.ports.store import Store
from tiphys.spec.types.base import KeySelector
from tiphys.spec.types.kinds import Secret
from tiphys.sql import engines
from tiphys.sql.migrations import Schema, migrate
from tiphys.sql.packing import DamagedRow
from tiphys.sql.settings import DatabaseSettings, read_settings
from tiphys.sql.tokens import token_source

T = TypeVar("T")
Secrets: TypeAlias = Callable[[KeySelector], Awaitable[bytes]]

_MYSQL_PACKET_TOO_LARGE = 1153


class _NotConnected(Unavailable):
    """Nothing was sent, so the call is safe to repeat."""


def connect(settings: Mapping[str, Any], secrets: Secrets) -> "Database":
    """The server that `persistence` or `synchronization` names. It is first reached on first use.

    Raises PortError if the settings are invalid.
    """
    typed = read_settings(settings, DatabaseSettings)
    return Database(engines.server_engine(typed), typed, secrets)


def open_file(path: Path) -> "Database":
    """A SQLite database, which is made on first use."""
    return Database(engines.sqlite_engine(path), DatabaseSettings(), path=path)


def secrets_in(store: Store, namespace: str) -> Secrets:
    async def read(selector: KeySelector) -> bytes:
        secret = await store.get(Secret, namespace, selector.name)
        if selector.key not in secret.data:
            raise NotFound(f"secret '{selector.name}' does not have the key '{selector.key}'")
        return secret.data[selector.key]

    return read


class Database:
    def __init__(
        self,
        engine: sa.Engine,
        settings: DatabaseSettings,
        secrets: Secrets | None = None,
        path: Path | None = None,
    ) -> None:
        self.settings = settings
        self.cluster = settings.cluster_name or "default"
        self.is_file = engine.dialect.name == "sqlite"
        self._engine, self._path = engine, path
        self._secrets = secrets
        self._token = token_source(settings.postgresql) if settings.postgresql else None
        self._login: dict[str, str] = {}
        self._login_is_stale = True
        self._migrated: set[str] = set()
        # Threads of its own, so that a server that hangs holds up nothing else.
        self._threads = ThreadPoolExecutor(engines.connection_limit(settings), "sql")
        sa.event.listen(engine, "do_connect", self._add_login)

    async def read(self, schema: Schema | None, work: Callable[[sa.Connection], T]) -> T:
        return await self._within_time(self.run(schema, work, writes=False))

    async def write(self, schema: Schema, work: Callable[[sa.Connection], T]) -> T:
        return await self._within_time(self.run(schema, work, writes=True))

    async def run(
        self,
        schema: Schema | None,
        work: Callable[[sa.Connection], T],
        *,
        writes: bool,
        exclusive: str = "",
    ) -> T:
        """Do `work` in one transaction, alone among those with the same `exclusive` name.

        Unlike `read` and `write`, this never gives up on a transaction that may yet commit.
        """
        loop = asyncio.get_running_loop()
        call = partial(self._transact, schema, work, writes, exclusive)
        reconnection = self.settings.reconnection_config
        pauses = reconnection.pauses() if reconnection else iter(())
        await self._refresh_login()
        while True:
            try:
                return await loop.run_in_executor(self._threads, call)
            except Unavailable as error:
                self._login_is_stale = True
                if await self._refresh_login():
                    continue
                if not isinstance(error, _NotConnected):
                    raise
                if (pause := next(pauses, None)) is None:
                    raise Unavailable(str(error)) from error.__cause__
            await asyncio.sleep(pause)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)
        await asyncio.to_thread(self._engine.dispose)

    async def _within_time(self, call: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(engines.SILENCE_SECONDS):
                return await call
        except TimeoutError:
            raise Unavailable("the database does not answer") from None

    async def _refresh_login(self) -> bool:
        """Read the Secrets again after a fault, and say whether they have changed."""
        server = self.settings.server
        if not self._login_is_stale or server is None or self._secrets is None:
            return False
        password = None if server.uses_token else server.password_secret
        sources = {"user": server.user_name_secret, "password": password}
        try:
            login = {
                name: (await self._secrets(source)).decode()
                for name, source in sources.items()
                if source
            }
        except (PortError, UnicodeDecodeError) as error:
            # Callers must not take a missing Secret for a missing workflow.
            raise Unavailable(f"the database's credentials cannot be read: {error}") from None
        changed = login != self._login
        self._login, self._login_is_stale = login, False
        return changed

    def _add_login(self, _dialect: Any, _record: Any, _args: Any, keywords: dict[str, Any]) -> None:
        keywords.update(self._login)
        if self._token is not None:
            keywords["password"] = self._token(keywords)

    def _connect(self) -> sa.Connection:
        try:
            with _as_port_errors(), _naming(self._path):
                return self._engine.connect()
        except Unavailable as error:
            if self.is_file:
                raise
            raise _NotConnected(str(error)) from error.__cause__

    def _transact(
        self,
        schema: Schema | None,
        work: Callable[[sa.Connection], T],
        writes: bool,
        exclusive: str,
    ) -> T:
        with _as_port_errors(), _naming(self._path), self._connect() as connection:
            if schema and schema.name not in self._migrated:
                with _transaction(connection, writes=True, exclusive="migration"):
                    migrate(connection, schema, apply=not self.settings.skip_migration)
                self._migrated.add(schema.name)
            with _transaction(connection, writes=writes, exclusive=exclusive):
                return work(connection)


@contextlib.contextmanager
def _transaction(connection: sa.Connection, *, writes: bool, exclusive: str) -> Iterator[None]:
    dialect, name = connection.dialect.name, f"tiphys/{exclusive}"
    try:
        with connection.begin():
            if dialect == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            elif exclusive and dialect == "postgresql":
                number = zlib.crc32(name.encode())
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))
            elif exclusive:
                wait = engines.SILENCE_SECONDS // 2
                if not connection.scalar(sa.select(sa.func.get_lock(name, wait))):
                    raise Unavailable(f"the database is busy: another client holds {name}")
            yield
    finally:
        # MySQL's named locks belong to the session, not to the transaction.
        if exclusive and dialect == "mysql" and not connection.invalidated:
            with connection.begin():
                connection.execute(sa.select(sa.func.release_lock(name)))


@contextlib.contextmanager
def _as_port_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError as error:
        raise Conflict(f"the database has a conflicting row: {_cause(error)}") from error
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        if getattr(error, "orig", error).args[:1] == (_MYSQL_PACKET_TOO_LARGE,):
            raise TooLarge(f"too large for the database: {_cause(error)}") from error
        raise Unavailable(f"the database is unavailable: {_cause(error)}") from error
    except (sa.exc.SQLAlchemyError, OSError, UnicodeError, OverflowError) as error:
        raise PortError(f"the database refused the request: {_cause(error)}") from error


@contextlib.contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    """The faults of a database that is a file."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        is_conflict = isinstance(error, sa.exc.IntegrityError)
        if path and isinstance(error.orig, sqlite3.Error) and not is_conflict:
            raise explained(path, error.orig) from error
        raise
    except DamagedRow as error:
        if path:
            raise damaged(path, error) from error
        raise


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]

"""How each of the three databases is opened."""

import contextlib
import importlib
import re
import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa

from tiphys.base.errors import PortError
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.ttl import parse_ttl
from tiphys.sql import mysql, postgres
from tiphys.sql.settings import DatabaseSettings, Server

SILENCE_SECONDS = 60  # A server that says nothing for this long counts as gone.
_CONNECT_SECONDS = 5
_DEFAULT_CONNECTIONS = 8
_HOST_AND_PORT = re.compile(r"\[?(?P<host>[^:]+|(?<=\[).+(?=\]))\]?(?::(?P<port>[0-9]+))?")


class MissingDriver(PortError):
    """The settings may be right, but this Python lacks a package that they need."""


def connection_limit(settings: DatabaseSettings) -> int:
    wish = settings.connection_pool.max_open_conns
    return wish if wish > 0 else _DEFAULT_CONNECTIONS


def server_engine(settings: DatabaseSettings) -> sa.Engine:
    """An engine that has not connected yet, and has no user or password."""
    timeout = max(0, settings.connection_timeout_seconds) or _CONNECT_SECONDS
    if settings.postgresql and settings.mysql:
        raise PortError("the database settings name both postgresql and mysql; choose one")
    if settings.postgresql:
        url = _url("postgresql+psycopg", settings.postgresql)
        arguments = postgres.arguments(settings.postgresql, SILENCE_SECONDS)
        _require_driver("psycopg", extra="postgres")
        if settings.postgresql.azure_token.enabled:
            _require_driver("azure.identity", extra="postgres-azure")
        if settings.postgresql.aws_rds_token.enabled:
            _require_driver("boto3", extra="postgres-aws")
    elif settings.mysql:
        url = _url("mysql+pymysql", settings.mysql)
        arguments = mysql.arguments(settings.mysql, SILENCE_SECONDS)
        _require_driver("pymysql", extra="mysql")
    else:
        raise PortError("the database settings name neither postgresql nor mysql")
    pool, limit = settings.connection_pool, connection_limit(settings)
    idle = min(limit, pool.max_idle_conns) if pool.max_idle_conns > 0 else limit
    try:
        lifetime = parse_ttl(pool.conn_max_lifetime)
    except ExpressionError as error:
        raise PortError(f"connectionPool.connMaxLifetime is invalid: {error}") from None
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": timeout, **arguments},
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=idle,
        max_overflow=limit - idle,
        pool_recycle=int(lifetime) or -1,
    )
    if settings.mysql:
        mysql.watch(engine)
    return engine


def sqlite_engine(path: Path) -> sa.Engine:
    def open_file() -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # Parameters may be secret.
        connection = sqlite3.connect(
            path, timeout=SILENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    return sa.create_engine(
        "sqlite://", creator=open_file, poolclass=sa.QueuePool, hide_parameters=True
    )


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for this lock by itself, when two processes make the file at once.
    deadline = time.monotonic() + SILENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _require_driver(module: str, *, extra: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        raise MissingDriver(
            f"this database needs a driver: pip install 'tiphys[{extra}]'"
        ) from None


def _url(driver: str, server: Server) -> sa.URL:
    if not server.host or not server.database:
        raise PortError("the database settings need both a host and a database")
    host, port = server.host, server.port or None
    if match := _HOST_AND_PORT.fullmatch(host):
        host, port = match["host"], port or int(match["port"] or 0) or None
    return sa.URL.create(driver, host=host, port=port, database=server.database)

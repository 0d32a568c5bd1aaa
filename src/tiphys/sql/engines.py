"""How each of the three databases is opened."""

import contextlib
import importlib
import re
import sqlite3
import ssl
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tiphys.expressions.errors import ExpressionError
from tiphys.ports.errors import PortError
from tiphys.spec.ttl import parse_ttl
from tiphys.sql.settings import DatabaseSettings, MysqlServer, PostgresServer, Server

SILENCE_SECONDS = 60  # A server that says nothing for this long counts as gone.
_CONNECT_SECONDS = 5
_DEFAULT_CONNECTIONS = 8
_HOST_AND_PORT = re.compile(r"\[?(?P<host>[^:]+|(?<=\[).+(?=\]))\]?(?::(?P<port>[0-9]+))?")
# Options of Go's driver about things that we settle ourselves: UTF-8, UTC and timeouts.
_SETTLED_MYSQL_OPTIONS = frozenset(
    {"charset", "collation", "parseTime", "loc", "timeout", "readTimeout", "writeTimeout"}
    | {"allowNativePasswords", "allowCleartextPasswords", "interpolateParams", "maxAllowedPacket"}
)


def connection_limit(settings: DatabaseSettings) -> int:
    wish = settings.connection_pool.max_open_conns
    return wish if wish > 0 else _DEFAULT_CONNECTIONS


def server_engine(settings: DatabaseSettings) -> sa.Engine:
    """An engine that has not connected yet, and has no user or password."""
    timeout = max(0, settings.connection_timeout_seconds) or _CONNECT_SECONDS
    if settings.postgresql and settings.mysql:
        raise PortError("the database settings name both postgresql and mysql; choose one")
    if settings.postgresql:
        _require_driver("psycopg", extra="postgres")
        url = _url("postgresql+psycopg", settings.postgresql)
        arguments = _postgres_arguments(settings.postgresql)
    elif settings.mysql:
        _require_driver("pymysql", extra="mysql")
        url = _url("mysql+pymysql", settings.mysql)
        arguments = _mysql_arguments(settings.mysql)
    else:
        raise PortError("the database settings name neither postgresql nor mysql")
    pool, limit = settings.connection_pool, connection_limit(settings)
    idle = min(limit, pool.max_idle_conns) if pool.max_idle_conns > 0 else limit
    try:
        lifetime = parse_ttl(pool.conn_max_lifetime)
    except ExpressionError as error:
        raise PortError(f"connectionPool.connMaxLifetime is invalid: {error}") from None
    return sa.create_engine(
        url,
        connect_args={"connect_timeout": timeout, **arguments},
        isolation_level="READ COMMITTED",
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=idle,
        max_overflow=limit - idle,
        pool_recycle=int(lifetime) or -1,
    )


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
        raise PortError(f"this database needs a driver: pip install 'tiphys[{extra}]'") from None


def _url(driver: str, server: Server) -> sa.URL:
    if not server.host or not server.database:
        raise PortError("the database settings need both a host and a database")
    host, port = server.host, server.port or None
    if match := _HOST_AND_PORT.fullmatch(host):
        host, port = match["host"], port or int(match["port"] or 0) or None
    return sa.URL.create(driver, host=host, port=port, database=server.database)


def _postgres_arguments(server: PostgresServer) -> dict[str, Any]:
    for name, login in (("azureToken", server.azure_token), ("awsRDSToken", server.aws_rds_token)):
        if login and login.enabled:
            raise PortError(f"postgresql.{name} is not supported; use passwordSecret")
    return {
        "sslmode": (server.ssl_mode or "prefer") if server.ssl else "disable",
        "application_name": "tiphys",
        "client_encoding": "utf8",
        "keepalives_idle": SILENCE_SECONDS // 2,
        "tcp_user_timeout": SILENCE_SECONDS * 1000,
        # Prepared statements fail behind PgBouncer, and their plans ignore how rare a label is.
        "prepare_threshold": None,
    }


def _mysql_arguments(server: MysqlServer) -> dict[str, Any]:
    options = {k: v for k, v in server.options.items() if k not in _SETTLED_MYSQL_OPTIONS}
    tls = options.pop("tls", "preferred")
    # As in Go's driver, any other option is a variable of the session, and its value is SQL.
    variables = ", ".join(f"{k} = {v}" for k, v in {**options, "time_zone": "'+00:00'"}.items())
    arguments: dict[str, Any] = {
        "charset": "utf8mb4",
        "init_command": f"SET {variables}",
        "read_timeout": SILENCE_SECONDS,
        "write_timeout": SILENCE_SECONDS,
        "max_allowed_packet": 1 << 30,
    }
    if tls in ("true", "skip-verify"):
        context = arguments["ssl"] = ssl.create_default_context()
        if tls == "skip-verify":
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif tls == "false":
        arguments["ssl_disabled"] = True
    elif tls != "preferred":
        raise PortError(f"mysql.options.tls is '{tls}': use true, false, skip-verify or preferred")
    return arguments

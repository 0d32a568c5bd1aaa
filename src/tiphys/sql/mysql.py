"""From Argo's `mysql` settings, whose options are those of Go's driver, to a PyMySQL connection."""

import ssl
from typing import Any

import sqlalchemy as sa

from tiphys.base.errors import PortError, TooLarge
from tiphys.base.tls import verifying_context
from tiphys.sql.settings import MysqlServer

_WITHOUT_EFFECT = frozenset(
    # We settle these ourselves: UTF-8, UTC, timeouts and which connections are fit for use.
    {"charset", "collation", "parseTime", "loc", "timeTruncate", "maxAllowedPacket"}
    | {"timeout", "readTimeout", "writeTimeout", "checkConnLiveness", "rejectReadOnly"}
    # These permit what we never do, or leave the choice to the server.
    | {"allowAllFiles", "multiStatements"}
    | {"allowNativePasswords", "allowCleartextPasswords", "allowOldPasswords"}
    # These change how Go's driver speaks, and not what is stored.
    | {"clientFoundRows", "columnsWithAlias", "interpolateParams", "compress"}
    | {"connectionAttributes"}
)
_REFUSED = {
    "serverPubKey": "it names a key that only a Go program can register. Use `tls`",
    "strict": "set `sql_mode` instead",
}
_BOOLEANS = {"1": "true", "0": "false"}
_READ_ONLY_ERRORS = (1290, 1792, 1836)
_PACKET_LIMIT = "max_allowed_packet"
_MOST_BYTES_PER_CHARACTER = 4  # Once it is escaped and encoded.


def arguments(server: MysqlServer, silence_seconds: int) -> dict[str, Any]:
    options = {name: value for name, value in server.options.items() if name not in _WITHOUT_EFFECT}
    for name in options.keys() & _REFUSED.keys():
        raise PortError(f"mysql.options.{name} is not supported: {_REFUSED[name]}")
    tls = _word(options.pop("tls", "preferred"))
    may_be_plain = _word(options.pop("allowFallbackToPlaintext", "false")) == "true"
    if may_be_plain and tls == "true":
        raise PortError("mysql.options.allowFallbackToPlaintext is not supported with `tls: true`")
    # As in Go's driver, any other option is a variable of the session, and its value is SQL.
    variables = ", ".join(f"{k} = {v}" for k, v in {**options, "time_zone": "'+00:00'"}.items())
    return {
        "charset": "utf8mb4",
        "init_command": f"SET {variables}",
        "read_timeout": silence_seconds,
        "write_timeout": silence_seconds,
        "max_allowed_packet": 1 << 30,
        **_tls_arguments("preferred" if may_be_plain and tls == "skip-verify" else tls),
    }


def watch(engine: sa.Engine) -> None:
    sa.event.listen(engine, "connect", _note_packet_limit)
    sa.event.listen(engine, "before_cursor_execute", _refuse_if_too_large, named=True)
    sa.event.listen(engine, "handle_error", _drop_if_read_only)


def _note_packet_limit(connection: Any, entry: sa.pool.ConnectionPoolEntry) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@max_allowed_packet")
        (entry.info[_PACKET_LIMIT],) = cursor.fetchone()


def _refuse_if_too_large(
    conn: sa.Connection, cursor: Any, statement: str, parameters: Any, **_: Any
) -> None:
    """The server would hang up while we still write, which looks like an outage that will pass."""
    if not (limit := conn.info.get(_PACKET_LIMIT)):
        return
    for row in parameters if isinstance(parameters, list) else [parameters]:
        values = row.values() if isinstance(row, dict) else row
        length = len(statement) + sum(len(each) for each in values if isinstance(each, str | bytes))
        if length * _MOST_BYTES_PER_CHARACTER < limit:
            continue
        size = len(cursor.mogrify(statement, row).encode()) + 1  # With the command's own byte.
        if size >= limit:
            raise TooLarge(
                f"too large for the database: a statement has {size} bytes, and the server's "
                f"max_allowed_packet is {limit}. Raise that setting"
            )


def _drop_if_read_only(context: sa.engine.ExceptionContext) -> None:
    """After a failover, only a new connection reaches the server that now takes writes."""
    if any(code in _READ_ONLY_ERRORS for code in context.original_exception.args[:1]):
        context.is_disconnect = True


def _word(value: str) -> str:
    return _BOOLEANS.get(value, value.lower())


def _tls_arguments(tls: str) -> dict[str, Any]:
    if tls == "preferred":
        return {}
    if tls == "false":
        return {"ssl_disabled": True}
    if tls not in ("true", "skip-verify"):
        raise PortError(f"mysql.options.tls is '{tls}': use true, false, skip-verify or preferred")
    context = verifying_context()
    if tls == "skip-verify":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return {"ssl": context}

"""Numbered migrations. `tiphys_schema` records how many of each schema's have been applied."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects import mysql

from tiphys.base.errors import PortError

BYTES = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")
# MySQL would otherwise compare names without regard to case.
TABLE_OPTIONS: dict[str, Any] = {"mysql_charset": "utf8mb4", "mysql_collate": "utf8mb4_bin"}

_VERSIONS = sa.Table(
    "tiphys_schema",
    sa.MetaData(),
    sa.Column("name", sa.String(128), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    **TABLE_OPTIONS,
)


class Schema(Struct, frozen=True):
    name: str
    # Only ever append. MySQL cannot roll a change of tables back, so each must bear repeating.
    migrations: Sequence[Callable[[sa.Connection], None]]


def create_tables(tables: sa.MetaData) -> Callable[[sa.Connection], None]:
    def create(connection: sa.Connection) -> None:
        for table in tables.sorted_tables:
            table.create(connection, checkfirst=True)
            for index in table.indexes:
                index.create(connection, checkfirst=True)

    return create


def migrate(connection: sa.Connection, schema: Schema, *, apply: bool) -> None:
    """Bring the schema up to date. The caller keeps other processes out meanwhile."""
    row = _VERSIONS.c.name == schema.name
    version, latest = 0, len(schema.migrations)
    if sa.inspect(connection).has_table(_VERSIONS.name):
        version = connection.scalar(sa.select(_VERSIONS.c.version).where(row)) or 0
    if version > latest:
        raise PortError(
            f"the database's '{schema.name}' tables have version {version}, from a newer Tiphys; "
            f"this one reads up to version {latest}"
        )
    if not apply or version == latest:
        return
    _VERSIONS.create(connection, checkfirst=True)
    for number, migration in enumerate(schema.migrations[version:], start=version + 1):
        migration(connection)
        if number == 1:
            connection.execute(_VERSIONS.insert().values(name=schema.name, version=number))
        else:
            connection.execute(_VERSIONS.update().where(row).values(version=number))

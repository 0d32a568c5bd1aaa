"""The tables of locks. They are Argo's, so that limits carry over and both can share a lock."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tiphys.spec.locks import is_in_database, is_mutex, split_lock
from tiphys.sql.migrations import TABLE_OPTIONS, Schema, create_tables
from tiphys.sql.settings import LockSettings

NAME_LENGTH = 256
MUTEX, SEMAPHORE = "mtx/", "sem/"


class LockTables:
    def __init__(self, settings: LockSettings) -> None:
        tables, name, owner = sa.MetaData(), sa.String(NAME_LENGTH), sa.String(64)
        self.limits = sa.Table(
            settings.limit_table_name,
            tables,
            sa.Column("name", name, primary_key=True),
            sa.Column("sizelimit", sa.Integer),
            **TABLE_OPTIONS,
        )
        # One row for each lock of each claim.
        self.state = sa.Table(
            settings.state_table_name,
            tables,
            sa.Column("name", name, primary_key=True),
            sa.Column("workflowkey", name, primary_key=True),
            sa.Column("controller", owner, primary_key=True),
            sa.Column("held", sa.Boolean),
            sa.Column("priority", sa.Integer),
            sa.Column("time", sa.DateTime),
            **TABLE_OPTIONS,
        )
        row = self.state.c
        sa.Index(f"{self.state.name}_queue", row.held, row.priority.desc(), row.time)
        sa.Index(f"{self.state.name}_holder", row.workflowkey)
        self.heartbeats = sa.Table(
            settings.controller_table_name,
            tables,
            sa.Column("controller", owner, primary_key=True),
            sa.Column("time", sa.DateTime),
            **TABLE_OPTIONS,
        )
        # A row here says that a controller is deciding who gets that lock.
        self.guards = sa.Table(
            settings.lock_table_name,
            tables,
            sa.Column("name", name, primary_key=True),
            sa.Column("controller", owner, nullable=False),
            sa.Column("time", sa.DateTime),
            **TABLE_OPTIONS,
        )
        self.schema = Schema(f"locks in {self.state.name}", [create_tables(tables)])


def queue_order(db: sa.Connection, state: sa.Table) -> list[Any]:
    """The order in which claims are served."""
    ties = sa.text("rowid" if db.dialect.name == "sqlite" else "workflowkey, controller")
    return [state.c.priority.desc(), state.c.time, ties]


def limit_name(lock: str) -> str:
    """Argo's `namespace/key`. Locks that Argo never keeps in a database begin with a slash."""
    if not is_in_database(lock):
        return f"/{lock}"
    namespace, _, rest = split_lock(lock)
    return f"{namespace}/{rest.removeprefix(MUTEX)}"


def row_name(lock: str) -> str:
    return (MUTEX if is_mutex(lock) else SEMAPHORE) + limit_name(lock)


def keeps_places(name: str) -> bool:
    """A workflow that something else holds back must not keep a slot of `parallelism` idle."""
    parts = name.split("/")
    return parts[1] != "" or parts[3] != "Parallelism"


def to_column_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)

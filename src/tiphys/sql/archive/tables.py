"""The tables of the archive. A list reads only small rows, and never a workflow's body."""

import sqlalchemy as sa

from tiphys.sql.migrations import BYTES, TABLE_OPTIONS, Schema, create_tables

_tables = sa.MetaData()
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _text(length: int) -> sa.String:
    # PostgreSQL can use an index for a prefix only under the C collation.
    return sa.String(length).with_variant(sa.String(length, collation="C"), "postgresql")


def _part_of_workflow() -> sa.Column[int]:
    owner = sa.ForeignKey("tiphys_archive.id", ondelete="CASCADE")
    return sa.Column("id", _ID, owner, primary_key=True, autoincrement=False)


WORKFLOWS = sa.Table(
    "tiphys_archive",
    _tables,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("scope", _text(129), nullable=False),  # "cluster/instance ID".
    sa.Column("uid", _text(128), nullable=False),
    sa.Column("namespace", _text(256), nullable=False),
    sa.Column("name", _text(256), nullable=False),
    sa.Column("phase", _text(25), nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("finished_at", sa.BigInteger, nullable=False),
    sa.Index("tiphys_archive_uid", "uid", "scope", unique=True),
    sa.Index("tiphys_archive_started", "scope", "started_at", "id", "name"),
    sa.Index("tiphys_archive_namespace", "scope", "namespace", "started_at", "id", "name"),
    sa.Index("tiphys_archive_name", "name", "scope"),
    sa.Index("tiphys_archive_finished", "scope", "finished_at"),
    **TABLE_OPTIONS,
)
BODIES = sa.Table(
    "tiphys_archive_bodies",
    _tables,
    _part_of_workflow(),
    sa.Column("summary", BYTES, nullable=False),
    sa.Column("workflow", BYTES, nullable=False),
    **TABLE_OPTIONS,
)
LABELS = sa.Table(
    "tiphys_archive_labels",
    _tables,
    _part_of_workflow(),
    sa.Column("name", _text(317), primary_key=True),
    sa.Column("value", _text(256), nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Index("tiphys_archive_labels_value", "name", "value", "started_at", "id"),
    sqlite_with_rowid=False,
    **TABLE_OPTIONS,
)
# A workflow's title is kept among its labels for searches, under a name that no label can have.
TITLE = "#title"

SCHEMA = Schema("archive", [create_tables(_tables)])

"""Keeping our archive and Argo's alike, where the two share a database.

Each run is copied once, and noted. So one that is deleted from either archive stays deleted there.
"""

import logging
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from tiphys.base.errors import NotFound
from tiphys.spec.types.kinds import Workflow
from tiphys.sql import argo_tables
from tiphys.sql.archive.archive import Archive
from tiphys.sql.archive.tables import SCHEMA, WORKFLOWS
from tiphys.sql.migrations import TABLE_OPTIONS, Schema, create_tables

log = logging.getLogger(__name__)

_ROWS_PER_SEARCH = 5000  # Each search reads all of an index, so it should find much.

_tables = sa.MetaData()
# A retry keeps a workflow's UID, so a run is told by its time of finishing too.
_COPIED = sa.Table(
    "tiphys_archive_copies",
    _tables,
    sa.Column("scope", sa.String(129), primary_key=True),
    sa.Column("uid", sa.String(128), primary_key=True),
    sa.Column("finished_at", sa.BigInteger),
    sa.Column("argo_finished_at", sa.DateTime),
    **TABLE_OPTIONS,
)
_SCHEMA = Schema("archive-copies", [create_tables(_tables)])
_ARGO = argo_tables.ARCHIVE


async def copy_from_argo(archive: Archive) -> int:
    """The newest first, since those are what users look for. Returns how many it copied."""
    database, progress = archive.database, argo_tables.ImportProgress()
    if not await _has_argos_table(archive):
        return 0
    is_copied = _is_copied(archive, _ARGO.c.uid, _COPIED.c.argo_finished_at == _ARGO.c.finishedat)
    search = sa.select(_ARGO.c.uid, _ARGO.c.finishedat).where(_theirs(archive), ~is_copied)
    search = search.order_by(_ARGO.c.finishedat.desc()).limit(_ROWS_PER_SEARCH)
    while rows := await database.read(_SCHEMA, lambda db: db.execute(search).all()):
        for start in range(0, len(rows), argo_tables.UIDS_PER_PAGE):
            theirs = dict(rows[start : start + argo_tables.UIDS_PER_PAGE])
            ours = await database.read(SCHEMA, partial(_finish_times, archive, list(theirs)))
            newer = [u for u in theirs if u not in ours or argo_tables.utc(ours[u]) < theirs[u]]
            older = {u for u in ours if argo_tables.utc(ours[u]) > theirs[u]}
            await argo_tables.copy_rows(database, archive, database.cluster, newer, progress)
            await database.write(_SCHEMA, partial(_note, archive, theirs, older))
        log.info("Copied %d workflows of Argo's archive so far", progress.imported)
    for uid, reason in progress.failures.items():
        log.warning("Workflow %s of Argo's archive is not copied: %s", uid, reason)
    return progress.imported


async def copy_to_argo(archive: Archive) -> None:
    await copy_from_argo(archive)  # So that no run of Argo's is replaced by an earlier one.
    if not await _has_argos_table(archive):
        return
    database, row = archive.database, WORKFLOWS.c
    is_copied = _is_copied(archive, row.uid, _COPIED.c.finished_at == row.finished_at)
    search = sa.select(row.uid).where(row.scope == archive.scope, ~is_copied)
    search = search.order_by(row.finished_at.desc()).limit(_ROWS_PER_SEARCH)

    def write(workflow: Workflow, db: sa.Connection) -> None:
        argo_tables.write_archived(db, database.cluster, archive.instance_id, workflow)
        written = sa.select(_ARGO.c.uid, _ARGO.c.finishedat).where(_theirs(archive))
        found = db.execute(written.where(_ARGO.c.uid == workflow.metadata.uid))
        _note(archive, dict(found.all()), set(), db)

    while uids := await database.read(_SCHEMA, lambda db: db.scalars(search).all()):
        for uid in uids:
            try:
                workflow = await archive.get(uid)
            except NotFound:
                continue  # It expired just now.
            await database.write(_SCHEMA, partial(write, workflow))


async def _has_argos_table(archive: Archive) -> bool:
    return await archive.database.read(SCHEMA, lambda db: sa.inspect(db).has_table(_ARGO.name))


def _theirs(archive: Archive) -> sa.ColumnElement[bool]:
    row = _ARGO.c
    return sa.and_(
        row.clustername == archive.database.cluster, row.instanceid == archive.instance_id
    )


def _is_copied(
    archive: Archive, uid: sa.ColumnElement[str], is_same_run: sa.ColumnElement[bool]
) -> sa.Exists:
    return sa.exists().where(_COPIED.c.scope == archive.scope, _COPIED.c.uid == uid, is_same_run)


def _finish_times(archive: Archive, uids: list[str], db: sa.Connection) -> dict[str, int]:
    row = WORKFLOWS.c
    query = sa.select(row.uid, row.finished_at).where(row.scope == archive.scope, row.uid.in_(uids))
    return dict(db.execute(query).all())


def _note(
    archive: Archive, theirs: dict[str, datetime], older: set[str], db: sa.Connection
) -> None:
    """Of those in `older`, we have a later run, which Argo has yet to be given."""
    ours = _finish_times(archive, list(theirs.keys() - older), db)
    db.execute(_COPIED.delete().where(_COPIED.c.scope == archive.scope, _COPIED.c.uid.in_(theirs)))
    rows = [
        {"scope": archive.scope, "uid": uid, "finished_at": ours.get(uid), "argo_finished_at": time}
        for uid, time in theirs.items()
    ]
    db.execute(_COPIED.insert(), rows)

"""Reading what Argo wrote: its archive and its offloaded nodes. Nothing here writes to them."""

from collections.abc import AsyncGenerator
from functools import partial

import sqlalchemy as sa
from msgspec import Struct

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.spec.types.kinds import Workflow
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import Database
from tiphys.sql.packing import to_workflow

_ARCHIVE = sa.table(
    "argo_archived_workflows", *map(sa.column, ("clustername", "instanceid", "uid", "workflow"))
)
# Argo writes this for the one character that PostgreSQL's `jsonb` refuses.
_NULL_MARK = "ARGO_POSTGRES_NULL_REPLACEMENT"
_UIDS_PER_PAGE = 100
_BYTES_PER_WRITE = 8 << 20


class ImportProgress(Struct):
    imported: int = 0
    present: int = 0  # They were there already, and are left as they are.
    failures: dict[str, str] = {}  # By UID.


def read_offloaded(db: sa.Connection, table: str, cluster: str, uid: str, version: str) -> bytes:
    """The JSON of the nodes."""
    table = table if db.dialect.name == "mysql" else table.lower()  # Argo does not quote it.
    rows = sa.table(table, *map(sa.column, ("clustername", "uid", "version", "nodes")))
    nodes: str | None = None
    if sa.inspect(db).has_table(rows.name):
        query = sa.select(sa.cast(rows.c.nodes, sa.Text)).where(rows.c.clustername == cluster)
        nodes = db.scalar(query.where(rows.c.uid == uid, rows.c.version == version))
    if nodes is None:
        raise PortError(f"the nodes that Argo offloaded ({uid}, {version}) are not in '{table}'")
    return nodes.encode()


async def import_archive(
    source: Database, target: Archive, *, cluster: str = "default", instance_id: str = ""
) -> AsyncGenerator[ImportProgress, None]:
    """Copy the archive of one Argo controller, reporting after each page. It may be repeated."""
    row, progress, last = _ARCHIVE.c, ImportProgress(), ""
    await source.read(None, partial(_require_rows, cluster, instance_id))
    theirs = sa.select(row.uid).where(row.clustername == cluster)
    theirs = theirs.where(row.instanceid == instance_id).order_by(row.uid).limit(_UIDS_PER_PAGE)
    while uids := await source.read(None, partial(_scalars, theirs.where(row.uid > last))):
        last, present = uids[-1], await target.present(uids)
        progress.present += len(present)
        missing = [uid for uid in reversed(uids) if uid not in present]
        while missing:
            workflows, taken = await source.read(
                None, partial(_read_some, cluster, missing, progress.failures)
            )
            del missing[-taken:]
            await _put(target, workflows, progress)
        yield progress


def _scalars(query: sa.Select[str], db: sa.Connection) -> list[str]:
    return list(db.scalars(query))


def _require_rows(cluster: str, instance_id: str, db: sa.Connection) -> None:
    if not sa.inspect(db).has_table(_ARCHIVE.name):
        raise NotFound(f"this database has no table {_ARCHIVE.name}, so Argo archived nothing here")
    query = sa.select(_ARCHIVE.c.clustername, _ARCHIVE.c.instanceid).distinct()
    scopes = sorted(map(tuple, db.execute(query)))
    if scopes and (cluster, instance_id) not in scopes:
        others = "; ".join(f"cluster '{name}', instance ID '{each}'" for name, each in scopes)
        raise NotFound(
            f"Argo archived nothing for cluster '{cluster}', instance ID '{instance_id}'. "
            f"It did for: {others}"
        )


def _read_some(
    cluster: str, uids: list[str], failures: dict[str, str], db: sa.Connection
) -> tuple[list[Workflow], int]:
    """Workflows from the end of the list, as many as fit in memory, and how many were tried."""
    row = _ARCHIVE.c
    body = sa.select(sa.cast(row.workflow, sa.Text)).where(row.clustername == cluster)
    workflows, taken, size = [], 0, 0
    while taken < len(uids) and size < _BYTES_PER_WRITE:
        taken += 1
        uid = uids[-taken]
        if (text := db.scalar(body.where(row.uid == uid))) is None:
            continue  # It expired just now.
        size += len(text)
        try:
            workflow = to_workflow(text.replace(_NULL_MARK, "\\u0000").encode())
        except PortError as error:
            failures[uid] = str(error)
        else:
            workflow.metadata.uid = uid
            workflows.append(workflow)
    return workflows, taken


async def _put(target: Archive, workflows: list[Workflow], progress: ImportProgress) -> None:
    try:
        await target.put_all(workflows)
        progress.imported += len(workflows)
    except Unavailable:
        raise
    except PortError as error:
        if len(workflows) == 1:
            progress.failures[workflows[0].metadata.uid] = str(error)
        else:
            for workflow in workflows:
                await _put(target, [workflow], progress)

"""Argo's own tables: its archive and its offloaded nodes."""

import re
import zlib
from collections.abc import AsyncGenerator
from datetime import UTC, datetime
from functools import partial

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from tiphys.base.errors import Conflict, NotFound, PortError, Unavailable
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import ObjectMeta, Timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import Database
from tiphys.sql.packing import to_workflow

ARCHIVE = sa.table(
    "argo_archived_workflows",
    *map(sa.column, ("clustername", "instanceid", "uid", "name", "namespace", "phase")),
    *(sa.column(name, sa.DateTime) for name in ("startedat", "finishedat", "creationtimestamp")),
    sa.column("workflow", sa.JSON),
)
_LABELS = sa.table(
    "argo_archived_workflows_labels", *map(sa.column, ("clustername", "uid", "name", "value"))
)
# Argo writes this for the one character that PostgreSQL's `jsonb` refuses.
_NULL_MARK = "ARGO_POSTGRES_NULL_REPLACEMENT"
_ESCAPE = r"\\(?:(u0000)|.)"
UIDS_PER_PAGE = 100
_BYTES_PER_WRITE = 8 << 20


class ImportProgress(Struct):
    imported: int = 0
    present: int = 0  # They were there already, and are left as they are.
    failures: dict[str, str] = {}  # By UID.


def read_offloaded(db: sa.Connection, table: str, cluster: str, uid: str, version: str) -> bytes:
    """The JSON of the nodes."""
    rows = _offload_table(db, table)
    nodes: str | None = None
    if sa.inspect(db).has_table(rows.name):
        query = sa.select(sa.cast(rows.c.nodes, sa.Text)).where(rows.c.clustername == cluster)
        nodes = db.scalar(query.where(rows.c.uid == uid, rows.c.version == version))
    if nodes is None:
        raise PortError(f"the nodes that Argo offloaded ({uid}, {version}) are not in '{table}'")
    return nodes.encode()


def write_offloaded(
    db: sa.Connection, table: str, cluster: str, workflow: ObjectMeta, nodes: bytes
) -> str:
    """Returns the version. As under Argo it follows from the content, so a repeat adds no row."""
    rows, version = _offload_table(db, table), f"fnv:{zlib.crc32(nodes)}"
    key = {"clustername": cluster, "uid": workflow.uid, "version": version}
    if not db.scalar(sa.select(1).select_from(rows).filter_by(**key)):
        rest = {"namespace": workflow.namespace, "nodes": msgspec.json.decode(nodes)}
        db.execute(rows.insert().values(key | rest))
    return version


def _offload_table(db: sa.Connection, name: str) -> sa.TableClause:
    name = name if db.dialect.name == "mysql" else name.lower()  # Argo does not quote it.
    texts = ("clustername", "uid", "version", "namespace")
    return sa.table(name, *map(sa.column, texts), sa.column("nodes", sa.JSON))


def write_archived(db: sa.Connection, cluster: str, instance_id: str, workflow: Workflow) -> None:
    """It replaces an earlier run of the same workflow, as Argo's own write does."""
    meta, status, text = workflow.metadata, workflow.status, msgspec.json.encode(workflow).decode()
    if db.dialect.name == "postgresql":
        text = re.sub(_ESCAPE, lambda match: _NULL_MARK if match[1] else match[0], text)
    key = {"clustername": cluster, "uid": meta.uid}
    started = status.started_at or meta.creation_timestamp
    row = key | {
        "instanceid": instance_id,
        "name": meta.name,
        "namespace": meta.namespace,
        "phase": status.phase,
        "startedat": _moment(started),
        "finishedat": _moment(status.finished_at or started),
        "creationtimestamp": _moment(meta.creation_timestamp or started),
        "workflow": msgspec.json.decode(text),
    }
    # Argo 3.6 and earlier lack the time of creation.
    columns = db.execute(sa.select(sa.text("*")).select_from(ARCHIVE).limit(0)).keys()
    for table in (_LABELS, ARCHIVE):
        db.execute(table.delete().filter_by(**key))
    db.execute(ARCHIVE.insert().values({name: row[name] for name in row.keys() & set(columns)}))
    labels = [key | {"name": name, "value": value} for name, value in meta.labels.items()]
    db.execute(_LABELS.insert(), labels)


def _moment(time: Timestamp | None) -> datetime:
    return utc(int(to_seconds(time)) if time else 1)


def utc(seconds: int) -> datetime:
    """As Argo's columns hold a time."""
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


async def import_archive(
    source: Database, target: Archive, *, cluster: str = "default", instance_id: str = ""
) -> AsyncGenerator[ImportProgress, None]:
    """Copy the archive of one Argo controller, reporting after each page. It may be repeated."""
    row, progress, last = ARCHIVE.c, ImportProgress(), ""
    await source.read(None, partial(_require_rows, cluster, instance_id))
    theirs = sa.select(row.uid).where(row.clustername == cluster)
    theirs = theirs.where(row.instanceid == instance_id).order_by(row.uid).limit(UIDS_PER_PAGE)
    while uids := await source.read(None, partial(_scalars, theirs.where(row.uid > last))):
        last, present = uids[-1], await target.present(uids)
        progress.present += len(present)
        await copy_rows(source, target, cluster, [u for u in uids if u not in present], progress)
        yield progress


async def copy_rows(
    source: Database, target: Archive, cluster: str, uids: list[str], progress: ImportProgress
) -> None:
    missing = uids[::-1]
    while missing:
        workflows, taken = await source.read(
            None, partial(_read_some, cluster, missing, progress.failures)
        )
        del missing[-taken:]
        await _put(target, workflows, progress)


def _scalars(query: sa.Select[str], db: sa.Connection) -> list[str]:
    return list(db.scalars(query))


def _require_rows(cluster: str, instance_id: str, db: sa.Connection) -> None:
    if not sa.inspect(db).has_table(ARCHIVE.name):
        raise NotFound(f"this database has no table {ARCHIVE.name}, so Argo archived nothing here")
    query = sa.select(ARCHIVE.c.clustername, ARCHIVE.c.instanceid).distinct()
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
    row = ARCHIVE.c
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
    except (Unavailable, Conflict):
        raise
    except PortError as error:
        if len(workflows) == 1:
            progress.failures[workflows[0].metadata.uid] = str(error)
        else:
            for workflow in workflows:
                await _put(target, [workflow], progress)

"""The archive of finished workflows."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa
from msgspec import structs

from tiphys.base.errors import NotFound, PortError
from tiphys.ports.archive import ArchivedRun, ArchiveQuery, searched_title
from tiphys.ports.store import Page
from tiphys.spec import keys
from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import parse_selector
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, WorkflowStatus
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.sql.archive.search import Condition, conditions
from tiphys.sql.archive.tables import BODIES, LABELS, SCHEMA, TITLE, WORKFLOWS
from tiphys.sql.database import Database
from tiphys.sql.packing import pack, to_workflow, unpack
from tiphys.stores.nodes_only import plain_nodes

T = TypeVar("T")

_DELETE_BATCH = 500
_PAGE_TOKEN = re.compile(r"(-?[0-9]{1,18}):([0-9]{1,18})")
_NEWEST_FIRST = (WORKFLOWS.c.started_at.desc(), WORKFLOWS.c.id.desc())


class Archive:
    """What one controller of one cluster has archived. Several may share a database."""

    def __init__(self, database: Database, instance_id: str = "") -> None:
        self.database, self.instance_id = database, instance_id
        self.scope = f"{database.cluster}/{instance_id}"
        self._ours = WORKFLOWS.c.scope == self.scope

    async def put(self, workflow: Workflow) -> None:
        await self.put_all([workflow])

    async def put_all(self, workflows: Sequence[Workflow]) -> None:
        """Several workflows with different UIDs, in one transaction."""
        if workflows:
            await self.database.write(SCHEMA, lambda db: self._replace(db, workflows))

    async def get(self, uid: str) -> Workflow:
        return await self._one(uid, WORKFLOWS.c.uid == uid)

    async def find(self, namespace: str, name: str) -> Workflow:
        return await self._one(name, WORKFLOWS.c.namespace == namespace, WORKFLOWS.c.name == name)

    async def present(self, uids: Collection[str]) -> set[str]:
        """Which of these are in the archive."""
        query = sa.select(WORKFLOWS.c.uid).where(self._ours, WORKFLOWS.c.uid.in_(uids))
        return await self.database.read(SCHEMA, lambda db: set(db.scalars(query)))

    async def map_nodes(
        self, uids: Collection[str], use: Callable[[str, dict[str, Node]], T]
    ) -> dict[str, T]:
        query = sa.select(WORKFLOWS.c.uid, BODIES.c.workflow).select_from(WORKFLOWS.join(BODIES))
        query = query.where(self._ours, WORKFLOWS.c.uid.in_(list(uids)))

        def read(db: sa.Connection) -> dict[str, T]:
            made = {}
            for uid, body in db.execute(query):
                with suppress(PortError):
                    json = unpack(body)
                    made[uid] = use(uid, plain_nodes(json) or to_workflow(json).status.nodes)
            return made

        return await self.database.read(SCHEMA, read)

    async def page(
        self, query: ArchiveQuery, *, limit: int = 500, after: str = "", offset: int = 0
    ) -> Page[Workflow]:
        if limit < 1 or offset < 0:
            raise InvalidInput("a page needs a limit above 0, and an offset of at least 0")
        row, selector, rest = WORKFLOWS.c, parse_selector(query.selector), _after(after)

        def read(db: sa.Connection) -> Page[Workflow]:
            chosen = sa.select(row.id, row.started_at).where(self._ours, *rest)
            chosen = chosen.where(*conditions(db, query, selector)).order_by(*_NEWEST_FIRST)
            found = db.execute(chosen.limit(limit + 1).offset(offset)).all()
            ids = [each.id for each in found[:limit]]
            bodies = sa.select(BODIES.c.id, BODIES.c.summary).where(BODIES.c.id.in_(ids))
            summaries = {each.id: each.summary for each in db.execute(bodies)}
            items = [to_workflow(unpack(summaries[each])) for each in ids if each in summaries]
            if len(found) <= limit:
                return Page(items)
            return Page(items, f"{found[limit - 1].started_at}:{ids[-1]}")

        return await self.database.read(SCHEMA, read)

    async def runs(self, query: ArchiveQuery, limit: int) -> list[ArchivedRun]:
        selector = parse_selector(query.selector)
        chosen = sa.select(*(WORKFLOWS.c[field] for field in ArchivedRun.__struct_fields__))
        chosen = chosen.where(self._ours).order_by(*_NEWEST_FIRST).limit(limit)

        def read(db: sa.Connection) -> list[ArchivedRun]:
            found = db.execute(chosen.where(*conditions(db, query, selector))).all()
            return [ArchivedRun(*row) for row in found]

        return await self.database.read(SCHEMA, read)

    async def count(self, query: ArchiveQuery) -> int:
        selector = parse_selector(query.selector)
        total = sa.select(sa.func.count()).select_from(WORKFLOWS).where(self._ours)
        return await self.database.read(
            SCHEMA, lambda db: db.scalar(total.where(*conditions(db, query, selector))) or 0
        )

    async def delete(self, uid: str) -> None:
        delete = WORKFLOWS.delete().where(self._ours, WORKFLOWS.c.uid == uid)
        if not await self.database.write(SCHEMA, lambda db: db.execute(delete).rowcount):
            raise _not_found(uid)

    async def delete_finished_before(self, time: float, namespace: str | None = None) -> int:
        row = WORKFLOWS.c
        old = sa.select(row.id).where(*self._within(namespace), row.finished_at < int(time))

        def delete_some(db: sa.Connection) -> int:
            ids = db.scalars(old.limit(_DELETE_BATCH)).all()
            return db.execute(WORKFLOWS.delete().where(row.id.in_(ids))).rowcount

        total = 0
        while deleted := await self.database.write(SCHEMA, delete_some):
            total += deleted
        return total

    async def namespaces_finished_before(self, time: float) -> list[str]:
        row = WORKFLOWS.c
        query = sa.select(row.namespace).where(self._ours, row.finished_at < int(time)).distinct()
        return await self.database.read(SCHEMA, lambda db: sorted(db.scalars(query)))

    async def label_keys(self, namespace: str | None = None) -> list[str]:
        return await self._distinct(LABELS.c.name, LABELS.c.name != TITLE, *self._within(namespace))

    async def label_values(self, key: str, namespace: str | None = None) -> list[str]:
        return await self._distinct(LABELS.c.value, LABELS.c.name == key, *self._within(namespace))

    async def close(self) -> None:
        await self.database.close()

    def _within(self, namespace: str | None) -> list[Condition]:
        return [self._ours, WORKFLOWS.c.namespace == namespace] if namespace else [self._ours]

    async def _distinct(self, column: sa.ColumnElement[str], *where: Condition) -> list[str]:
        query = sa.select(column).select_from(LABELS.join(WORKFLOWS)).where(*where).distinct()
        return await self.database.read(SCHEMA, lambda db: sorted(db.scalars(query)))

    async def _one(self, called: str, *where: Condition) -> Workflow:
        def read(db: sa.Connection) -> Workflow:
            # Sorted here, lest the database walk its index of start times in search of one name.
            rows = sa.select(WORKFLOWS.c.started_at, WORKFLOWS.c.id).where(self._ours, *where)
            _, latest = max(db.execute(rows), default=(0, 0))
            body = db.scalar(sa.select(BODIES.c.workflow).where(BODIES.c.id == latest))
            if body is None:
                raise _not_found(called)
            return to_workflow(unpack(body))

        return await self.database.read(SCHEMA, read)

    def _replace(self, db: sa.Connection, workflows: Sequence[Workflow]) -> None:
        row = WORKFLOWS.c
        same = sa.and_(self._ours, row.uid.in_([each.metadata.uid for each in workflows]))
        db.execute(WORKFLOWS.delete().where(same))
        db.execute(WORKFLOWS.insert(), [{"scope": self.scope, **_columns(w)} for w in workflows])
        inserted = db.execute(sa.select(row.uid, row.id, row.started_at).where(same))
        rows = {uid: {"id": number, "started_at": started} for uid, number, started in inserted}
        bodies, labels = [], []
        for workflow in map(_persisted, workflows):
            own = rows[workflow.metadata.uid]
            summary = pack(_summary(workflow))
            bodies.append({"id": own["id"], "summary": summary, "workflow": pack(workflow)})
            pairs = [*workflow.metadata.labels.items()]
            if title := searched_title(workflow.metadata):
                pairs.append((TITLE, title))
            labels += [{**own, "name": name, "value": value} for name, value in pairs]
        db.execute(BODIES.insert(), bodies)
        db.execute(LABELS.insert(), labels)


def _after(token: str) -> list[Condition]:
    if not token:
        return []
    if not (match := _PAGE_TOKEN.fullmatch(token)):
        raise InvalidInput(f"'{token}' is not a token that a page of the archive gave")
    row, started, number = WORKFLOWS.c, int(match[1]), int(match[2])
    return [row.started_at <= started, sa.or_(row.started_at < started, row.id < number)]


def _columns(workflow: Workflow) -> dict[str, str | int]:
    meta, status = workflow.metadata, workflow.status
    if not meta.uid:
        raise PortError(f"workflow '{meta.name}' has no UID, so it cannot be archived")
    try:
        created = to_seconds(meta.creation_timestamp) if meta.creation_timestamp else 0
        started = to_seconds(status.started_at) if status.started_at else created
        finished = to_seconds(status.finished_at) if status.finished_at else started
    except ValueError as error:
        raise PortError(f"workflow '{meta.name}' has an invalid time: {error}") from None
    return {
        "uid": meta.uid,
        "namespace": meta.namespace,
        "name": meta.name,
        "phase": status.phase,
        "created_at": int(created),
        "started_at": int(started),
        "finished_at": int(finished),
    }


def _persisted(workflow: Workflow) -> Workflow:
    labels = {**workflow.metadata.labels, keys.ARCHIVING_STATUS: keys.PERSISTED}
    return structs.replace(
        workflow,
        metadata=structs.replace(workflow.metadata, labels=labels),
        status=structs.replace(workflow.status, offload_node_status_version=""),
    )


def _summary(workflow: Workflow) -> Workflow:
    spec, status = workflow.spec, workflow.status
    return Workflow(
        metadata=workflow.metadata,
        spec=WorkflowSpec(
            entrypoint=spec.entrypoint,
            arguments=spec.arguments,
            workflow_template_ref=spec.workflow_template_ref,
            suspend=spec.suspend,
            shutdown=spec.shutdown,
            priority=spec.priority,
        ),
        status=WorkflowStatus(
            phase=status.phase,
            message=status.message,
            started_at=status.started_at,
            finished_at=status.finished_at,
            progress=status.progress,
            estimated_duration=status.estimated_duration,
            resources_duration=status.resources_duration,
            conditions=status.conditions,
        ),
    )


def _not_found(called: str) -> NotFound:
    return NotFound(f"archived workflow '{called}' not found")

"""Who holds and who awaits each lock, from the workflows' own records and from the lock tables."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from tiphys.engine.locks import claim_of, holder_of
from tiphys.explain.locks import recorded_locks
from tiphys.operations.written import path_of, spec_in_force
from tiphys.ports.locks import Claim, workflow_of
from tiphys.spec import locks
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node


class LockUser(Struct, rename="camel", kw_only=True):
    """A workflow, or one of its steps. All is empty for one that the caller cannot see."""

    namespace: str = ""
    workflow: str = ""
    node_id: str = ""
    step: str = ""
    asked_at: str | None = None
    granted_at: str | None = None  # Only a workflow's is known, by the start of its entrypoint.
    priority: int = 0


class Lock(Struct, rename="camel"):
    name: str
    is_mutex: bool
    limit: int = 0  # 0 if it is not known.
    holders: list[LockUser] = []
    queue: list[LockUser] = []
    unread: int = 0  # How many more workflows have steps that may be in the queue.

    @property
    def table_name(self) -> str:
        """Its name in a lock table."""
        return locks.mutex_from_stored(self.name) if self.is_mutex else self.name


def locks_of(summary: Workflow) -> set[str]:
    return {lock for held in (True, False) for lock, _ in recorded_locks(summary, held=held)}


def concerns_steps(summary: Workflow) -> bool:
    """Whether its nodes are needed: it holds a lock, or its steps await one."""
    awaited = {lock for lock, _ in recorded_locks(summary, held=False)}
    return holds_any(summary) or bool(awaited - {cause_of(summary.status).lock})


def holds_any(summary: Workflow) -> bool:
    return any(recorded_locks(summary, held=True))


class LockQueues:
    """`workflows` are in the order that they were created."""

    def __init__(self, workflows: Iterable[Workflow]) -> None:
        self._workflows = {holder_of(workflow): workflow for workflow in workflows}
        self.locks: dict[str, Lock] = {}
        # By lock, each holder or waiter in order, and whether it holds.
        self._claims: dict[str, dict[str, bool]] = {}
        waiters: list[tuple[Workflow, str, Node | None]] = []
        for workflow in self._workflows.values():
            self._add_held(workflow)
            waiters += ((workflow, *each) for each in _waiters_in(workflow))
        for workflow, name, node in sorted(waiters, key=lambda each: _place(*each)):
            if name in self.locks:
                self._claims[name].setdefault(holder_of(workflow, node), False)
                lock = self.locks[name]
                lock.limit = cause_of(node or workflow.status).limit or lock.limit

    def follow_table(self, name: str, claims: Mapping[str, bool], *, is_shared: bool) -> None:
        """A table that can be read knows better. A shared one has other clusters' claims too."""
        known = {h: held for h, held in claims.items() if self._is_current(h, is_shared)}
        # A claim is stored with its workflow first, so the table may not have it yet.
        late = [claim for claim in self._claims[name].items() if claim[0] not in known]
        self._claims[name] = dict(heapq.merge(known.items(), late, key=self._rank))

    def listed(self, name: str, hidden: set[str]) -> Lock:
        """The workflows of the `hidden` namespaces keep their places, and say nothing more."""
        lock = self.locks[name]
        for holder, held in self._claims[name].items():
            workflow = self._workflow_of(holder)
            is_seen = workflow and workflow.metadata.namespace not in hidden
            user = _user(workflow, holder, held) if workflow and is_seen else LockUser()
            (lock.holders if held else lock.queue).append(user)
        return lock

    def _rank(self, claim: tuple[str, bool]) -> tuple[float, float]:
        holder, held = claim
        workflow = self._workflow_of(holder)
        return (-math.inf, 0) if held or workflow is None else _claim(workflow, None).rank

    def _is_current(self, holder: str, is_shared: bool) -> bool:
        """The table was read after the workflows, and it learns of a step's end after they do."""
        if (workflow := self._workflow_of(holder)) is None:
            return is_shared
        nodes, node_id = workflow.status.nodes, _node_id(workflow, holder)
        return not (node_id and nodes) or (
            node_id in nodes and nodes[node_id].phase not in FINISHED
        )

    def _workflow_of(self, holder: str) -> Workflow | None:
        return self._workflows.get(workflow_of(holder))

    def _add_held(self, workflow: Workflow) -> None:
        record = workflow.status.synchronization and workflow.status.synchronization.mutex
        mutexes = {each.mutex for each in (*record.holding, *record.waiting)} if record else set()
        for name in locks_of(workflow) - self.locks.keys():
            self.locks[name] = Lock(name, name in mutexes, limit=int(name in mutexes))
            self._claims[name] = {}
        for name, holder in recorded_locks(workflow, held=True):
            last = holder.rpartition("/")[2]  # Older versions of Argo recorded only this part.
            is_whole = holder in (holder_of(workflow), workflow.metadata.name)
            node = None if is_whole else Node(id=last)
            self._claims[name][holder_of(workflow, node)] = True


def _waiters_in(workflow: Workflow) -> Iterator[tuple[str, Node | None]]:
    """A node's children are in the order that they were made, and so in which they asked."""
    nodes = workflow.status.nodes
    yield cause_of(workflow.status).lock, None
    work, seen = [*reversed(nodes), workflow.metadata.name], set()
    while work:
        if (key := work.pop()) in seen or (node := nodes.get(key)) is None:
            continue
        seen.add(key)
        work += reversed(node.children or ())
        if node.synchronization_status and node.phase not in FINISHED:
            yield node.synchronization_status.waiting, node


def _claim(workflow: Workflow, node: Node | None) -> Claim:
    return claim_of(workflow, node, (), spec_in_force(workflow).priority, 0)


def _place(workflow: Workflow, name: str, node: Node | None) -> tuple[tuple[int, float], str]:
    """Among equals, a table in memory serves whoever asked first, and a database goes by name."""
    claim = _claim(workflow, node)
    is_by_name = name.count("/") >= 2 and locks.is_in_database(name)
    return claim.rank, claim.holder if is_by_name else _asked_at(workflow, node) or ""


def _asked_at(workflow: Workflow, node: Node | None) -> str | None:
    if node is not None:
        return node.started_at
    return workflow.status.started_at or workflow.metadata.creation_timestamp


def _node_id(workflow: Workflow, holder: str) -> str:
    return holder[len(holder_of(workflow)) + 1 :]


def _user(workflow: Workflow, holder: str, held: bool) -> LockUser:
    nodes, node_id = workflow.status.nodes, _node_id(workflow, holder)
    node = nodes.get(node_id, Node(id=node_id)) if node_id else None
    entrypoint = nodes.get(workflow.metadata.name) if held and node is None else None
    return LockUser(
        namespace=workflow.metadata.namespace,
        workflow=workflow.metadata.name,
        node_id=node_id,
        step=(path_of(workflow, node) if node.name else node_id) if node else "",
        asked_at=_asked_at(workflow, node),
        granted_at=entrypoint.started_at if entrypoint else None,
        priority=spec_in_force(workflow).priority or 0,
    )

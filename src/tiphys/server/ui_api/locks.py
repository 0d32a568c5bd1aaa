"""Every lock that is held or awaited, gathered from the workflows' own records."""

import re
from collections.abc import Iterable

from msgspec import Struct

from tiphys.explain.locks import recorded_locks
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node


class LockUser(Struct, rename="camel", kw_only=True):
    """A workflow, or one of its steps."""

    namespace: str
    workflow: str
    node_id: str
    step: str
    since: str | None
    priority: int


class Lock(Struct, rename="camel"):
    name: str
    is_mutex: bool
    limit: int = 0  # 0 if it is not known.
    holders: list[LockUser] = []
    queue: list[LockUser] = []


def locks_of(summary: Workflow) -> set[str]:
    return {lock for held in (True, False) for lock, _ in recorded_locks(summary, held=held)}


def hide_namespace(locks: Iterable[Lock], namespace: str) -> None:
    """Its workflows keep their places, and say nothing of themselves."""
    hidden = LockUser(namespace="", workflow="", node_id="", step="", since=None, priority=0)
    for lock in locks:
        for parties in (lock.holders, lock.queue):
            parties[:] = [hidden if party.namespace == namespace else party for party in parties]


def concerns_steps(summary: Workflow) -> bool:
    """Whether its steps hold or await a lock, so that its nodes are needed."""
    awaited = {lock for lock, _ in recorded_locks(summary, held=False)}
    holders = {holder.rpartition("/")[2] for _, holder in recorded_locks(summary, held=True)}
    whole = {cause_of(summary.status).lock, summary.metadata.name}
    return bool((awaited | holders) - whole)


def gather_locks(workflows: Iterable[Workflow]) -> list[Lock]:
    """Queues are in the order that a lock table serves: by priority, then the older workflow."""
    locks: dict[str, Lock] = {}
    for workflow in sorted(workflows, key=_precedence):
        status = workflow.status
        mutex = status.synchronization and status.synchronization.mutex
        mutexes = {each.mutex for each in (*mutex.holding, *mutex.waiting)} if mutex else set()
        held = {(name, who.rpartition("/")[2]) for name, who in recorded_locks(workflow, held=True)}
        for name, _ in (*held, *recorded_locks(workflow, held=False)):
            locks.setdefault(name, Lock(name, name in mutexes, limit=int(name in mutexes)))
        for name, who in sorted(held):
            node = None if who == workflow.metadata.name else status.nodes.get(who, Node(id=who))
            locks[name].holders.append(_user(workflow, node))
        waiters: list[tuple[str, str, Node | None]] = [
            (node.synchronization_status.waiting, node.id, node)
            for node in sorted(status.nodes.values(), key=_arrival)
            if node.synchronization_status and node.phase not in FINISHED
        ]
        for name, who, node in [(cause_of(status).lock, workflow.metadata.name, None), *waiters]:
            if name in locks and (name, who) not in held:
                locks[name].queue.append(_user(workflow, node))
                locks[name].limit = cause_of(node or status).limit or locks[name].limit
    return sorted(locks.values(), key=lambda lock: lock.name)


def _arrival(node: Node) -> tuple[str, str]:
    """Within one second, a loop's item 9 asked before its item 10."""
    return node.started_at or "", re.sub(r"\d+", lambda digits: digits[0].zfill(9), node.name)


def _priority(workflow: Workflow) -> int:
    return (workflow.status.stored_workflow_template_spec or workflow.spec).priority or 0


def _precedence(workflow: Workflow) -> tuple[int, str]:
    return -_priority(workflow), workflow.metadata.creation_timestamp or ""


def _user(workflow: Workflow, node: Node | None) -> LockUser:
    return LockUser(
        namespace=workflow.metadata.namespace,
        workflow=workflow.metadata.name,
        node_id=node.id if node else "",
        step=(node.display_name or node.id) if node else "",
        since=node.started_at if node else workflow.metadata.creation_timestamp,
        priority=_priority(workflow),
    )

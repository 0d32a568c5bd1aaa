"""The locks that one workflow holds and waits for, and their record in its status."""

from __future__ import annotations

from tiphys.engine.effects import AcquireLocks, ReleaseLocks
from tiphys.engine.errors import SpecError
from tiphys.engine.frames import Frame
from tiphys.engine.state import RunState
from tiphys.ports.locks import Claim, LockAnswer
from tiphys.spec import locks
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import set_cause
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.policy import Synchronization
from tiphys.spec.types.status import (
    FINISHED,
    MutexHolding,
    MutexStatus,
    Node,
    NodeSynchronizationStatus,
    Phase,
    SemaphoreHolding,
    SemaphoreStatus,
    SynchronizationStatus,
)

_POSTPONED = Cause(
    Reason.POSTPONED,
    "Workflow processing has been postponed because too many workflows are already running",
)


def holder_of(workflow: Workflow, node: Node | None = None) -> str:
    own = f"{workflow.metadata.namespace}/{workflow.metadata.name}"
    return own if node is None else f"{own}/{node.id}"


def claim_of(
    workflow: Workflow, node: Node | None, names: tuple[str, ...], priority: int | None, now: float
) -> Claim:
    stamp = workflow.metadata.creation_timestamp
    created = to_seconds(stamp) if stamp else now
    return Claim(holder_of(workflow, node), names, priority or 0, created)


def parallelism_locks(config: Config, namespace: str) -> list[str]:
    limits = (
        (config.parallelism, locks.CONTROLLER_PARALLELISM),
        (config.parallelism_in(namespace), locks.namespace_parallelism(namespace)),
    )
    return [name for limit, name in limits if limit > 0]


def stored_holdings(workflow: Workflow) -> dict[str, list[str]]:
    """The locks of each holder that the status lists and that is still under way."""
    status = workflow.status.synchronization or SynchronizationStatus()
    pairs = [
        (held.holder, locks.mutex_from_stored(held.mutex))
        for held in (status.mutex.holding if status.mutex else ())
    ]
    for semaphore in status.semaphore.holding if status.semaphore else ():
        pairs.extend((holder, semaphore.semaphore) for holder in semaphore.holders)
    own = holder_of(workflow)
    holdings: dict[str, list[str]] = {}
    for holder, lock in pairs:
        node = workflow.status.nodes.get(holder.removeprefix(own + "/"))
        is_live = holder == own or (node is not None and node.phase not in FINISHED)
        if is_live and lock.count("/") >= 2:
            holdings.setdefault(holder, []).append(lock)
    return holdings


def stored_waiters(workflow: Workflow) -> list[str]:
    return [
        holder_of(workflow, node)
        for node in workflow.status.nodes.values()
        if node.synchronization_status is not None and node.phase not in FINISHED
    ]


class Locks:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._held = stored_holdings(state.workflow)
        self._waiting: dict[str, tuple[Frame, Claim]] = {}
        # They keep their places over a load, and may be granted a lock before they ask again.
        self._queued = set(stored_waiters(state.workflow))
        self._answers: dict[str, LockAnswer] = {}
        self._is_stale = state.workflow.status.synchronization is not None

    def names(self, wanted: Synchronization | None) -> list[str]:
        wanted = wanted or Synchronization()
        namespace = self._state.workflow.metadata.namespace
        found = [locks.semaphore_name(semaphore, namespace) for semaphore in wanted.semaphores]
        found.extend(locks.mutex_name(mutex, namespace) for mutex in wanted.mutexes)
        return list(dict.fromkeys(found))

    def is_held(self, node: Node | None) -> bool:
        return holder_of(self._state.workflow, node) in self._held

    def acquire(self, frame: Frame, node: Node | None, wanted: Synchronization | None) -> bool:
        """Whether the node, or the workflow itself, has them. If not, it says what it waits for."""
        state = self._state
        holder = holder_of(state.workflow, node)
        if holder in self._held:
            return True
        if holder not in self._waiting:
            names = self.names(wanted)
            if node is None and state.workflow.status.phase != Phase.RUNNING:
                names += parallelism_locks(state.config, state.workflow.metadata.namespace)
            if not names:
                return True
            now = to_seconds(state.timestamp)
            claim = claim_of(state.workflow, node, tuple(names), state.spec.priority, now)
            self._waiting[holder] = (frame, claim)
            state.effects.append(AcquireLocks(claim))
            if not _is_slot(names[0]) and not (node or state.workflow.status).message:
                self._say_why(node, LockAnswer(holder, lock=names[0]), is_answered=False)
        answer = self._answers.get(holder)
        if answer is not None and answer.error:
            raise SpecError(answer.error)
        if answer is not None:
            self._say_why(node, answer)
        return False

    def observe(self, answer: LockAnswer) -> None:
        if answer.holder in self._held:
            self._note_standing(answer)
        if answer.holder not in self._waiting:
            return
        frame, claim = self._waiting[answer.holder]
        if answer.granted:
            del self._waiting[answer.holder]
            self._answers.pop(answer.holder, None)
            self._held[answer.holder] = list(claim.locks)
        else:
            self._answers[answer.holder] = answer
        self._is_stale = True
        frame.wake()

    def release(self, node: Node) -> None:
        if self._held or self._waiting or self._queued:
            self._release(holder_of(self._state.workflow, node))

    def release_all(self) -> None:
        for holder in [*self._held, *self._waiting]:
            self._release(holder)

    def publish(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        holders: dict[str, list[str]] = {}
        for holder, names in self._held.items():
            for name in names:
                holders.setdefault(name, []).append(holder)
        awaited = {answer.lock: list(answer.holders) for answer in self._answers.values()}
        held_mutexes, held_semaphores = _listed(holders)
        awaited_mutexes, awaited_semaphores = _listed(awaited)
        mutex = MutexStatus(held_mutexes, awaited_mutexes)
        semaphore = SemaphoreStatus(held_semaphores, awaited_semaphores)
        status = SynchronizationStatus(
            mutex if mutex != MutexStatus() else None,
            semaphore if semaphore != SemaphoreStatus() else None,
        )
        is_empty = status == SynchronizationStatus()
        self._state.workflow.status.synchronization = None if is_empty else status

    def _release(self, holder: str) -> None:
        self._answers.pop(holder, None)
        was_held, was_waiting = self._held.pop(holder, None), self._waiting.pop(holder, None)
        if was_held or was_waiting or holder in self._queued:
            self._queued.discard(holder)
            self._state.effects.append(ReleaseLocks(holder))
            self._is_stale = True

    def _note_standing(self, answer: LockAnswer) -> None:
        """A lock that we record may have gone to another. The controller then starts no step."""
        status = self._state.workflow.status
        if answer.lock:
            self._say_why(None, answer)
        elif cause_of(status).reason == Reason.LOCK:
            set_cause(status, NO_CAUSE)

    def _say_why(self, node: Node | None, answer: LockAnswer, *, is_answered: bool = True) -> None:
        name = locks.stored_name(answer.lock)
        message = f"Waiting for {name} lock"
        if is_answered:
            free = max(answer.limit - len(answer.holders), 0)
            message += f". Lock status: {free}/{answer.limit}"
        if answer.holders:
            more = f" and {len(answer.holders) - 3} more" if len(answer.holders) > 3 else ""
            message += f". Held by {', '.join(answer.holders[:3])}{more}"
        cause = Cause(Reason.LOCK, message, lock=name, limit=answer.limit)
        if node is not None:
            waiting = NodeSynchronizationStatus(name)
            self._state.nodes.update(node, cause=cause, synchronization_status=waiting)
        else:
            set_cause(self._state.workflow.status, _POSTPONED if _is_slot(answer.lock) else cause)


def _is_slot(lock: str) -> bool:
    return locks.split_lock(lock)[1] == "Parallelism"


def _listed(holders: dict[str, list[str]]) -> tuple[list[MutexHolding], list[SemaphoreHolding]]:
    mutexes, semaphores = [], []
    for lock, names in holders.items():
        if not lock or _is_slot(lock):
            continue
        if locks.is_mutex(lock):
            mutexes.append(MutexHolding(locks.stored_name(lock), names[0] if names else ""))
        else:
            semaphores.append(SemaphoreHolding(lock, names))
    return mutexes, semaphores

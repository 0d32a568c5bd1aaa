"""Locks that live in the controller's memory. A new leader rebuilds them from stored workflows."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection
from itertools import count
from typing import NamedTuple

from msgspec import structs

from tiphys.ports.listener import Listener
from tiphys.ports.locks import Claim, LockAnswer, LockTable, workflow_of
from tiphys.spec.locks import is_in_database, is_mutex, split_lock

# When a lock changes hands, this many waiters are told. Telling all would cost a write for each.
_WAITERS_KEPT_INFORMED = 3


class _Ticket(NamedTuple):
    rank: tuple[int, float, int]
    claim: Claim
    answer: Callable[[LockAnswer], None]


class _Lock:
    def __init__(self) -> None:
        self.holders: dict[str, None] = {}
        self.queue: list[tuple[tuple[int, float, int], str]] = []


class MemoryLockTable:
    def __init__(self, listener: Listener | None = None) -> None:
        self._listener = listener or Listener()
        self._locks: dict[str, _Lock] = {}
        self._limits: dict[str, int] = {}
        self._tickets: dict[str, _Ticket] = {}
        self._granted: set[str] = set()
        self._by_workflow: dict[str, set[str]] = {}
        self._serial = count()

    def request(
        self, claim: Claim, answer: Callable[[LockAnswer], None], *, held: bool = False
    ) -> None:
        holder = claim.holder
        earlier = self._tickets.get(holder)
        if earlier is not None and holder in self._granted:
            answer(LockAnswer(holder, granted=True))
            return
        if earlier is not None and earlier.claim == claim:
            ticket = earlier._replace(answer=answer)
        else:
            self.release(holder)
            ticket = _Ticket((*claim.rank, next(self._serial)), claim, answer)
            for name in claim.locks:
                insort(self._locks.setdefault(name, _Lock()).queue, (ticket.rank, holder))
        self._tickets[holder] = ticket
        self._by_workflow.setdefault(workflow_of(holder), set()).add(holder)
        obstacle = None if held else self._obstacle(ticket)
        if obstacle is None:
            self._grant(ticket)
        else:
            self._refuse(ticket, obstacle)
        self._report(claim.locks)

    def release(self, holder: str) -> None:
        ticket = self._tickets.pop(holder, None)
        if ticket is None:
            return
        siblings = self._by_workflow[workflow_of(holder)]
        siblings.discard(holder)
        if not siblings:
            del self._by_workflow[workflow_of(holder)]
        if holder in self._granted:
            self._granted.remove(holder)
            for name in ticket.claim.locks:
                del self._locks[name].holders[holder]
        else:
            self._leave_queues(ticket)
        for name in ticket.claim.locks:
            self._serve(name)
        self._report(ticket.claim.locks)

    def keep_only(self, workflow: str, holders: Collection[str]) -> None:
        for holder in sorted(self._by_workflow.get(workflow, set()).difference(holders)):
            self.release(holder)

    def set_limit(self, lock: str, limit: int) -> None:
        if self._limits.get(lock) != limit:
            self._limits[lock] = limit
            if lock in self._locks:
                self._serve(lock)
                self._report([lock])

    async def close(self) -> None:
        """There is nothing to finish."""

    def _limit(self, name: str) -> int:
        return 1 if is_mutex(name) else self._limits.get(name, 0)

    def _free(self, name: str) -> int:
        return self._limit(name) - len(self._locks[name].holders)

    def _obstacle(self, ticket: _Ticket) -> str | None:
        for name in ticket.claim.locks:
            ahead = bisect_left(self._locks[name].queue, (ticket.rank, ticket.claim.holder))
            if self._free(name) <= (ahead if _keeps_places(name) else 0):
                return name
        return None

    def _serve(self, name: str) -> None:
        queue = self._locks[name].queue
        position = 0
        while position < len(queue) and self._free(name) > (position if _keeps_places(name) else 0):
            ticket = self._tickets[queue[position][1]]
            if self._obstacle(ticket) is None:
                self._grant(ticket)
                self._report(ticket.claim.locks)
            else:
                position += 1
        for _, holder in queue[:_WAITERS_KEPT_INFORMED]:
            if obstacle := self._obstacle(self._tickets[holder]):
                self._refuse(self._tickets[holder], obstacle)

    def _grant(self, ticket: _Ticket) -> None:
        holder = ticket.claim.holder
        self._leave_queues(ticket)
        self._granted.add(holder)
        for name in ticket.claim.locks:
            self._locks[name].holders[holder] = None
        ticket.answer(LockAnswer(holder, granted=True))

    def _refuse(self, ticket: _Ticket, name: str) -> None:
        holders = tuple(self._locks[name].holders)
        ticket.answer(
            LockAnswer(ticket.claim.holder, lock=name, limit=self._limit(name), holders=holders)
        )

    def _leave_queues(self, ticket: _Ticket) -> None:
        for name in ticket.claim.locks:
            queue = self._locks[name].queue
            del queue[bisect_left(queue, (ticket.rank, ticket.claim.holder))]

    def _report(self, names: Collection[str]) -> None:
        for name in names:
            if lock := self._locks.get(name):
                self._listener.locks_changed(name, len(lock.holders), len(lock.queue))
                if not lock.holders and not lock.queue:
                    del self._locks[name]


class SplitLockTable:
    """Sends locks with `database: true` to the database, and keeps the others in memory.

    A claim for both kinds takes those in memory first, so two claims cannot wait for each other.
    """

    def __init__(self, database: LockTable, listener: Listener | None = None) -> None:
        self._database = database
        self._memory = MemoryLockTable(listener)
        self._database_users: set[str] = set()

    def request(
        self, claim: Claim, answer: Callable[[LockAnswer], None], *, held: bool = False
    ) -> None:
        shared = tuple(name for name in claim.locks if is_in_database(name))
        own = tuple(name for name in claim.locks if not is_in_database(name))

        def go_on(first: LockAnswer) -> None:
            if first.granted and shared:
                self._database_users.add(claim.holder)
                self._database.request(structs.replace(claim, locks=shared), answer, held=held)
            else:
                answer(first)

        self._memory.request(structs.replace(claim, locks=own), go_on, held=held)

    def release(self, holder: str) -> None:
        self._memory.release(holder)
        if holder in self._database_users:
            self._database_users.remove(holder)
            self._database.release(holder)

    def keep_only(self, workflow: str, holders: Collection[str]) -> None:
        self._memory.keep_only(workflow, holders)
        self._database.keep_only(workflow, holders)
        own = {holder for holder in self._database_users if workflow_of(holder) == workflow}
        self._database_users -= own.difference(holders)
        self._database_users.update(holders)

    def set_limit(self, lock: str, limit: int) -> None:
        self._memory.set_limit(lock, limit)

    async def close(self) -> None:
        await self._database.close()


def _keeps_places(lock: str) -> bool:
    """A waiter keeps its place at a lock, so that it cannot starve. But one that its namespace's
    limit holds back must not keep a slot of the controller's from other namespaces."""
    return split_lock(lock)[1] != "Parallelism"

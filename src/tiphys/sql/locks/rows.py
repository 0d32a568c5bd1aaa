"""One transaction on the lock table: record what was asked for, then grant what is free.

An owner grants only its own claims. It walks the whole queue in order, and leaves a slot of each
lock for every live claim that comes earlier, so that one which needs several locks cannot starve.
"""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, partial

import sqlalchemy as sa
from msgspec import Struct

from tiphys.ports.locks import Claim, LockAnswer
from tiphys.spec.locks import is_in_database
from tiphys.sql.limits import LARGEST_LIMIT
from tiphys.sql.locks.owners import Owners
from tiphys.sql.locks.queue import Sizes, Waiting
from tiphys.sql.locks.tables import (
    MUTEX,
    LockTables,
    keeps_places,
    limit_name,
    queue_order,
    row_name,
    to_column_time,
)

_BATCH = 500  # Values in one `IN`.
# When a lock changes hands, this many waiters are told. Telling all would cost a save for each.
_WAITERS_KEPT_INFORMED = 3


class Request(Struct, frozen=True):
    claim: Claim
    held: bool


class Release(Struct, frozen=True):
    holders: Collection[str]


class KeepOnly(Struct, frozen=True):
    workflow: str
    holders: frozenset[str]


class SetLimit(Struct, frozen=True):
    lock: str
    limit: int


Order = Request | Release | KeepOnly | SetLimit


class LockRows:
    """A view of the table within one transaction."""

    def __init__(
        self,
        connection: sa.Connection,
        tables: LockTables,
        owners: Owners,
        warn: Callable[[str], None],
    ) -> None:
        self._db, self._tables, self._owners = connection, tables, owners
        self._state, self._row = tables.state, tables.state.c
        self._warn = warn
        self._is_here = cache(partial(owners.is_here, connection))
        self._limit = cache(self._read_limit)
        self._mine = sa.true() if owners.share_workflows else self._row.controller == owners.me
        self._holders: dict[str, list[str]] = defaultdict(list)
        self._held: set[str] = set()
        self._owner_of: dict[str, str] = {}  # For the holders of other owners.
        self._places: Counter[str] = Counter()  # Slots left for claims that come earlier.

    def apply(self, orders: Iterable[Order]) -> None:
        for _, run in itertools.groupby(orders, type):
            requests: dict[str, Request] = {}
            released: list[str] = []
            for order in run:
                match order:
                    case Request(claim, held):
                        earlier = requests.get(claim.holder)
                        held = held or (earlier is not None and earlier.held)
                        requests[claim.holder] = Request(claim, held)
                    case Release(holders):
                        released.extend(holders)
                    case KeepOnly(workflow, holders):
                        released.extend(set(self._holders_of(workflow)) - holders)
                    case SetLimit(lock, limit):
                        self._write_limit(limit_name(lock), limit)
            self._release(released)
            for batch in _batches(list(requests)):
                self._enqueue({holder: requests[holder] for holder in batch})

    def look(self, waiting: Waiting) -> list[LockAnswer] | None:
        """News for the first waiters, without writing. None if there is something to grant."""
        self._read_holders()
        if self._held & waiting.claims.keys() or self._abandoned() or self._choose(waiting):
            return None
        return self._refusals(waiting, ())

    def grant(self, waiting: Waiting, fresh: Collection[str]) -> list[LockAnswer]:
        """Answer our claims that are granted now, the fresh ones, and the first that wait."""
        self._read_holders()
        if wanted := self._open(waiting):
            self._guard({name for names, _ in wanted for name in names})
        chosen, row = self._choose(waiting), self._row
        for batch in _batches(chosen):
            ours = sa.and_(row.controller == self._owners.me, row.workflowkey.in_(batch))
            self._db.execute(self._state.update().where(ours).values(held=True))
        granted = [*(self._held & waiting.claims.keys()), *chosen]
        self._held.update(chosen)
        refusals = self._refusals(waiting, fresh)
        self._release([answer.holder for answer in refusals if answer.error])
        return [LockAnswer(holder, granted=True) for holder in granted] + refusals

    def drop_abandoned(self) -> None:
        """Remove rows that nobody will come back for, such as those of a deleted workflow."""
        self._release(self._abandoned())

    def drop_unclaimed(self, known: Collection[str]) -> None:
        """Remove the rows that an earlier leader left, and that no workflow has asked for since."""
        row = self._row
        own = self._db.scalars(sa.select(row.workflowkey).where(row.controller == self._owners.me))
        self._release([holder for holder in own.all() if holder not in known])

    def _abandoned(self) -> list[str]:
        row = self._row
        owners = self._db.scalars(sa.select(row.controller).distinct()).all()
        if not (away := [owner for owner in owners if not self._is_here(owner)]):
            return []
        query = sa.select(row.workflowkey, row.held).where(row.controller.in_(away)).distinct()
        found = self._db.execute(query).all()
        return [holder for holder, held in found if self._owners.is_abandoned(holder, held=held)]

    def _enqueue(self, requests: Mapping[str, Request]) -> None:
        row, me = self._row, self._owners.me
        chosen = sa.and_(self._mine, row.workflowkey.in_(requests))
        stored: dict[str, dict[str, bool]] = defaultdict(dict)
        query = sa.select(row.workflowkey, row.name, row.held).where(chosen)
        for holder, name, held in self._db.execute(query).all():
            stored[holder][name] = held
        if stored:
            # Taking the rows over, and not writing them anew, keeps their place among equals.
            self._db.execute(self._state.update().where(chosen).values(controller=me))
        if any(request.held for request in requests.values()):
            self._read_holders()
        outdated, rows = [], []
        for holder, request in requests.items():
            claim, before = request.claim, stored.get(holder, {})
            names = set(map(row_name, claim.locks))
            missing = [name for name in names if not before.get(name)]
            held = request.held and all(map(self._can_retake, missing))
            if before.keys() == names and set(before.values()) in ({True}, {held}):
                continue
            if before:
                outdated.append(holder)
            shared = {
                "workflowkey": holder,
                "controller": me,
                "held": held,
                "priority": max(-LARGEST_LIMIT, min(claim.priority, LARGEST_LIMIT)),
                "time": to_column_time(max(1, claim.created)),
            }
            rows += [{"name": name, **shared} for name in names]
            for name in missing if held else ():
                self._holders[name].append(holder)
        self._release(outdated)
        if rows:
            self._db.execute(self._state.insert(), rows)

    def _can_retake(self, name: str) -> bool:
        """A workflow records a lock whose row is gone, as when an operator has deleted it."""
        return not keeps_places(name) or self._limit(name) is None or self._has_room([name], ())

    def _release(self, holders: list[str]) -> None:
        for batch in _batches(holders):
            chosen = self._row.workflowkey.in_(batch)
            self._db.execute(self._state.delete().where(self._mine, chosen))

    def _holders_of(self, workflow: str) -> list[str]:
        key = self._row.workflowkey
        query = sa.select(key).where(self._mine, key.startswith(workflow, autoescape=True))
        if self._db.dialect.name == "sqlite":  # Its LIKE uses no index, and it sorts by bytes.
            query = query.where(key >= workflow, key < f"{workflow}0")
        return [h for h in self._db.scalars(query) if f"{h}/".startswith(f"{workflow}/")]

    def _write_limit(self, name: str, limit: int) -> None:
        table, size = self._tables.limits, max(0, min(limit, LARGEST_LIMIT))
        update = table.update().where(table.c.name == name).values(sizelimit=size)
        if not self._db.execute(update).rowcount:
            self._db.execute(table.insert().values(name=name, sizelimit=size))

    def _read_limit(self, name: str) -> int | None:
        if name.startswith(MUTEX):
            return 1
        table = self._tables.limits
        query = sa.select(table.c.sizelimit).where(table.c.name == name.partition("/")[2])
        limit: int | None = self._db.scalar(query)
        return limit

    def _read_holders(self) -> None:
        row = self._row
        self._holders.clear()
        self._held.clear()
        query = sa.select(row.name, row.workflowkey, row.controller).where(row.held == sa.true())
        for name, holder, owner in self._db.execute(query).all():
            if owner == self._owners.me:
                self._held.add(holder)
            else:
                self._owner_of[holder] = owner
            self._holders[name].append(holder)

    def _size(self, name: str, sizes: Sizes) -> int:
        own = next((size for lock, size in sizes if row_name(lock) == name), None)
        return (self._limit(name) or 0) if own is None else own

    def _has_room(self, names: Iterable[str], sizes: Sizes) -> bool:
        return all(
            len(self._holders[name]) + self._places[name] < self._size(name, sizes)
            for name in names
        )

    def _open(self, waiting: Waiting) -> list[tuple[frozenset[str], Sizes]]:
        """The sets of locks that we wait for, and that all have room."""
        name_sets = ((frozenset(map(row_name, locks)), sizes) for locks, sizes in waiting.queues)
        return [each for each in name_sets if self._has_room(*each)]

    def _guard(self, names: set[str]) -> None:
        """Keep Argo's controllers from granting these locks until we commit.

        They insert the same rows first, and so wait for ours though we delete them at once. If one
        is there already, the transaction fails with Conflict and is tried again.
        """
        if self._owners.share_workflows:
            return
        guards, me, now = self._tables.guards, self._owners.me, to_column_time(time.time())
        for owner in self._db.scalars(sa.select(guards.c.controller).distinct()).all():
            if owner == me or not self._is_here(owner):
                self._db.execute(guards.delete().where(guards.c.controller == owner))
        rows = [{"name": name, "controller": me, "time": now} for name in sorted(names)]
        self._db.execute(guards.insert(), rows)
        self._db.execute(guards.delete().where(guards.c.controller == me))
        self._read_holders()

    def _choose(self, waiting: Waiting) -> list[str]:
        """Those of our claims whose turn it is, in order."""
        if not (wanted := self._open(waiting)):
            return []
        row, me = self._row, self._owners.me
        query = (
            sa.select(row.workflowkey, row.controller, row.name)
            .where(row.held == sa.false())
            .order_by(*queue_order(self._db, self._state))
        )
        granted = []
        with self._db.execute(query) as queue:
            for (holder, owner), rows in itertools.groupby(queue, lambda each: each[:2]):
                names = [each.name for each in rows]
                alive = holder in waiting.claims if owner == me else self._is_here(owner)
                if not alive:
                    continue
                if self._has_room(names, waiting.claims[holder].sizes if owner == me else ()):
                    for name in names:
                        self._holders[name].append(holder)
                    if owner == me:
                        granted.append(holder)
                else:
                    self._places.update(filter(keeps_places, names))
                while wanted and not self._has_room(*wanted[-1]):
                    wanted.pop()
                if not wanted:
                    break  # So a release costs the same however long the queue is.
        return granted

    def _refusals(self, waiting: Waiting, fresh: Collection[str]) -> list[LockAnswer]:
        newcomers = defaultdict(list)
        for holder in fresh:
            if (claim := waiting.claims.get(holder)) and holder not in self._held:
                newcomers[claim.locks, claim.sizes].append(claim)
        answers = []
        for (locks, sizes), queue in waiting.queues.items():
            refused = (claim for claim in queue if claim.holder not in self._held)
            if not (first := list(itertools.islice(refused, _WAITERS_KEPT_INFORMED))):
                continue
            error, lock, limit, holders = self._refusal(locks, sizes)
            told = newcomers[locks, sizes]
            answers += [
                LockAnswer(each.holder, False, error, lock, limit, holders) for each in told
            ]
            # Those that were waiting when a limit was deleted go on waiting for a new one.
            for claim in first:
                if claim.holder not in fresh:
                    answers.append(LockAnswer(claim.holder, False, "", lock, limit, holders))
        return answers

    def _refusal(
        self, locks: tuple[str, ...], sizes: Sizes
    ) -> tuple[str, str, int, tuple[str, ...]]:
        """The `error`, `lock`, `limit` and `holders` of a claim that is not granted."""
        for lock in locks:
            if is_in_database(lock) and self._limit(row_name(lock)) is None:
                return f"semaphore {lock} has no limit: set one, and submit again", lock, 0, ()
        lock = next(
            (each for each in locks if not self._has_room([row_name(each)], sizes)), locks[0]
        )
        name = row_name(lock)
        for holder in self._holders[name]:
            if (owner := self._owner_of.get(holder)) and not self._is_here(owner):
                self._warn(self._owners.advice(holder, owner))
        return "", lock, self._size(name, sizes), tuple(sorted(self._holders[name]))


def _batches(values: list[str]) -> Iterator[list[str]]:
    return (values[start : start + _BATCH] for start in range(0, len(values), _BATCH))

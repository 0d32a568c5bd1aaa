"""A LockTable that several processes share through a database."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Collection, Coroutine, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tiphys.base.errors import Conflict, PortError, Unusable
from tiphys.base.log_throttle import LogThrottle
from tiphys.base.retrying import growing_pauses
from tiphys.ports.locks import Claim, LockAnswer, workflow_of
from tiphys.sql.database import Database, Secrets, connect, open_file
from tiphys.sql.limits import SemaphoreLimits
from tiphys.sql.locks.owners import Controllers, Owners, Processes
from tiphys.sql.locks.queue import Waiting
from tiphys.sql.locks.rows import KeepOnly, LockRows, Order, Release, Request, SetLimit
from tiphys.sql.locks.tables import NAME_LENGTH, LockTables, row_name
from tiphys.sql.settings import LockSettings, read_settings

log = logging.getLogger(__name__)

_HOME_FILE = "locks.db"
_HOME_POLL_SECONDS = 0.25
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_RETRY_SECONDS = 5
_CLOSE_SECONDS = 10


def open_home_locks(
    home: Path,
    holders_in: Callable[[str, str], Coroutine[Any, Any, Collection[str] | None]],
    on_unusable: Callable[[Unusable], None] = lambda fault: None,
) -> "SqlLockTable":
    """The locks that the `tiphys` processes of one machine share.

    When a process dies, `holders_in(namespace, name)` says which of its holders stay: those that
    the stored workflow records, or None if the workflow is over.
    """
    settings, loop = LockSettings(poll_seconds=_HOME_POLL_SECONDS), asyncio.get_running_loop()

    def ask_from_thread(namespace: str, name: str) -> Collection[str] | None:
        question = asyncio.run_coroutine_threadsafe(holders_in(namespace, name), loop)
        return question.result(_CLOSE_SECONDS)

    owners = Processes(home / "lock-owners", ask_from_thread)
    return SqlLockTable(open_file(home / _HOME_FILE), settings, owners, on_unusable)


def open_home_limits(home: Path) -> SemaphoreLimits:
    return SemaphoreLimits(open_file(home / _HOME_FILE))


def read_lock_settings(synchronization: Mapping[str, Any]) -> LockSettings:
    settings = read_settings(synchronization, LockSettings)
    if not settings.controller_name:
        raise PortError("synchronization.controllerName must give this controller a unique name")
    return settings


def open_server_locks(synchronization: Mapping[str, Any], secrets: Secrets) -> "SqlLockTable":
    """The locks that controllers share, from that section of their settings."""
    settings = read_lock_settings(synchronization)
    owners = Controllers(LockTables(settings), settings)
    return SqlLockTable(connect(synchronization, secrets), settings, owners)


def open_server_limits(synchronization: Mapping[str, Any], secrets: Secrets) -> SemaphoreLimits:
    settings = read_settings(synchronization, LockSettings)
    return SemaphoreLimits(connect(synchronization, secrets), settings)


class SqlLockTable:
    """One task carries all calls to the database, in batches, and polls once for all waiters."""

    def __init__(
        self,
        database: Database,
        settings: LockSettings,
        owners: Owners,
        on_unusable: Callable[[Unusable], None] = lambda fault: None,
    ) -> None:
        self._on_unusable = on_unusable
        self._database, self._settings, self._owners = database, settings, owners
        self._tables = LockTables(settings)
        self._orders: list[Order] = []
        self._known: dict[str, set[str]] = {}  # The holders of each workflow.
        self._unanswered: dict[str, Callable[[LockAnswer], None]] = {}
        self._waiting = Waiting()
        self._told: dict[str, LockAnswer] = {}
        self._ordered = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._closing = False
        self._log_throttle = LogThrottle(time.monotonic)
        self._next_beat = -math.inf
        # Until then, the rows that an earlier leader left may yet be claimed.
        self._settled_at = math.inf

    def request(
        self, claim: Claim, answer: Callable[[LockAnswer], None], *, held: bool = False
    ) -> None:
        error = self._why_unfit(claim)
        known = self._known.get(workflow_of(claim.holder), ())
        is_granted = claim.holder in known and claim.holder not in self._unanswered
        if error or not claim.locks or (held and is_granted):
            reply = LockAnswer(claim.holder, granted=not error, error=error)
            asyncio.get_running_loop().call_soon(answer, reply)
            return
        self._known.setdefault(workflow_of(claim.holder), set()).add(claim.holder)
        self._told.pop(claim.holder, None)
        self._unanswered[claim.holder] = answer
        self._waiting.add(claim)
        self._order(Request(claim, held))

    def release(self, holder: str) -> None:
        self._forget(holder)
        self._order(Release([holder]))

    def keep_only(self, workflow: str, holders: Collection[str]) -> None:
        kept = frozenset(holders)
        for holder in self._known.get(workflow, set()) - kept:
            self._forget(holder)
        self._order(KeepOnly(workflow, kept))

    def set_limit(self, lock: str, limit: int) -> None:
        if not self._why_unfit(Claim("", (lock,))):
            self._order(SetLimit(lock, limit))

    async def close(self) -> None:
        self._closing = True
        self._unanswered.clear()
        self._waiting = Waiting()
        self._ordered.set()
        if self._task:
            try:
                await asyncio.wait_for(self._task, _CLOSE_SECONDS)
            except TimeoutError:
                log.warning("Locks could not be released, and stay held for now")
        self._owners.leave()
        await self._database.close()

    def _why_unfit(self, claim: Claim) -> str:
        """One name that the database refuses would fail every claim in its batch."""
        for name in (claim.holder, *map(row_name, claim.locks)):
            if not name.isprintable():
                return f"the lock name {name!r} has a character that cannot be printed"
            if len(name) > NAME_LENGTH and not self._database.is_file:
                return f"the lock name '{name}' is longer than {NAME_LENGTH} characters"
        return ""

    def _forget(self, holder: str) -> None:
        workflow = workflow_of(holder)
        self._known.get(workflow, set()).discard(holder)
        if not self._known.get(workflow, True):
            del self._known[workflow]
        self._unanswered.pop(holder, None)
        self._waiting.discard(holder)
        self._told.pop(holder, None)

    def _order(self, order: Order) -> None:
        self._orders.append(order)
        self._ordered.set()
        if self._task is None and not self._closing:
            self._task = asyncio.create_task(self._serve(), name="database locks")

    async def _serve(self) -> None:
        pauses = partial(growing_pauses, _FIRST_PAUSE_SECONDS)
        retries, polls = pauses(_LONGEST_RETRY_SECONDS), pauses(self._settings.poll_seconds)
        log_throttle = LogThrottle(time.monotonic)
        while self._orders or not self._closing:
            self._ordered.clear()
            try:
                busy = await self._take_turn()
            except Exception as error:
                if isinstance(error, Unusable):
                    self._on_unusable(error)
                    if self._closing:
                        return
                elif not isinstance(error, Conflict):
                    self._owners.interrupted()
                    if log_throttle.is_due(str(error)):
                        trace = not isinstance(error, PortError)
                        log.warning("Locks wait for the database: %s", error, exc_info=trace)
                await asyncio.sleep(next(retries))
                continue
            retries = pauses(_LONGEST_RETRY_SECONDS)
            log_throttle.reset()
            if busy:
                polls = pauses(self._settings.poll_seconds)
            if not self._closing:
                await self._wait_for_orders(next(polls))

    async def _wait_for_orders(self, poll: float) -> None:
        until_beat = self._next_beat - asyncio.get_running_loop().time()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(poll, until_beat) if self._unanswered else until_beat):
                await self._ordered.wait()

    async def _take_turn(self) -> bool:
        """Carry out the orders so far, and say whether anything happened."""
        database, schema, now = self._database, self._tables.schema, _loop_time()
        orders = list(self._orders)
        waiting = self._waiting.copy()
        fresh = dict.fromkeys(each.claim.holder for each in orders if isinstance(each, Request))
        beat_is_due = now >= self._next_beat
        drops_unclaimed = beat_is_due and now >= self._settled_at
        known = set[str]().union(*self._known.values()) if drops_unclaimed else ()

        def look(connection: sa.Connection) -> list[LockAnswer] | None:
            return LockRows(connection, self._tables, self._owners, self._warn).look(waiting)

        def settle(connection: sa.Connection) -> list[LockAnswer]:
            rows = LockRows(connection, self._tables, self._owners, self._warn)
            if beat_is_due:
                self._owners.beat(connection)
            rows.drop_abandoned()
            rows.apply(orders)
            if drops_unclaimed:
                rows.drop_unclaimed(known)
            return rows.grant(waiting, fresh) if waiting.claims else []

        if not (orders or beat_is_due):
            news = await database.run(schema, look, writes=False)
            if news is not None:
                return self._deliver(news)
        answers = await database.run(schema, settle, writes=True, exclusive="locks")
        del self._orders[: len(orders)]
        if beat_is_due:
            self._next_beat = now + self._owners.beat_seconds
            inactive = self._settings.inactive_controller_seconds
            self._settled_at = min(self._settled_at, _loop_time() + inactive)
        return self._deliver(answers) or bool(orders)

    def _warn(self, advice: str) -> None:
        if self._log_throttle.is_due(advice):
            log.warning("%s", advice)

    def _deliver(self, answers: list[LockAnswer]) -> bool:
        """Pass on those that are news, and say whether any was."""
        # These were asked for again meanwhile, perhaps after a release, and get the next answer.
        renewed = {each.claim.holder for each in self._orders if isinstance(each, Request)}
        news = [each for each in answers if self._told.get(each.holder) != each]
        for answer in news:
            entry = self._unanswered.get(answer.holder)
            if entry is None or answer.holder in renewed:
                continue
            if answer.error:
                self._forget(answer.holder)
            elif answer.granted:
                del self._unanswered[answer.holder]
                self._waiting.discard(answer.holder)
                self._told.pop(answer.holder, None)
            else:
                self._told[answer.holder] = answer
            try:
                entry(answer)
            except Exception:
                log.exception("%s could not take the answer about its locks", answer.holder)
        return bool(news)


def _loop_time() -> float:
    return asyncio.get_running_loop().time()

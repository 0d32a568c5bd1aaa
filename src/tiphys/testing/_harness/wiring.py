"""Runs the controller for one test, over its store and its runner, under the virtual clock."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tiphys.base.errors import PortError
from tiphys.controller.controller import Controller
from tiphys.controller.locks.memory_table import MemoryLockTable
from tiphys.controller.settings import SharedSettings
from tiphys.listeners.combined import Listeners
from tiphys.operations import steering
from tiphys.ports.listener import Listener
from tiphys.ports.locks import Claim, LockAnswer
from tiphys.spec.locks import is_in_database
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource, Workflow
from tiphys.testing._errors import faulty
from tiphys.testing._harness.runner import ScriptedRunner
from tiphys.testing._harness.session import Session
from tiphys.testing._harness.suspensions import Suspensions
from tiphys.testing.virtual_time import Deadlock


def run_controller(
    session: Session,
    objects: Sequence[Resource],
    stop_after: float | None,
    terminate_after: float | None,
) -> None:
    """Until the workflow ends, or waits for something that the test never does."""
    runner = ScriptedRunner(session)

    async def main() -> None:
        if stop_after is not None:
            session.spawn(_edit(session, stop_after, lambda w: steering.stop(w, now())))
        if terminate_after is not None:
            session.spawn(_edit(session, terminate_after, steering.terminate))
        session.spawn(_drive(session, runner, objects))
        await session.ended

    def run_loop() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: session.loop) as loop, suppress(Deadlock):
                loop.run(main())
        finally:
            runner.remove_real_steps()

    now = session.loop.clock
    # The loop has a thread to itself, since the test may be running a loop of its own.
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(run_loop).result()
        finally:
            with suppress(RuntimeError):  # The loop is closed by now, except after Ctrl-C.
                session.loop.call_soon_threadsafe(session.end)


async def _drive(session: Session, runner: ScriptedRunner, objects: Sequence[Resource]) -> None:
    for each in objects:
        try:
            await session.store.create(each)
        except PortError as error:
            raise faulty(str(error), "files") from None
    controller = Controller(
        session.store,
        runner,
        SharedSettings(session.config),
        locks=_Locks,
        listener=Listeners(Suspensions(session), _Faults(session)),
        clock=session.loop.clock,
        host=session.host,
        # A save that waited would move the clock, and a resume could overtake it.
        lazy_save_delay=0,
    )
    await controller.drive(session.namespace, session.name)
    session.end()


async def _edit(session: Session, after: float, change: Callable[[Workflow], None]) -> None:
    await session.loop.turn_after(after)
    await session.store.edit(Workflow, session.namespace, session.name, change)


class _Faults(Listener):
    """Nothing in a test fails in passing, so a fault is a bug, and must not pass for an Error."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        self._session.end(error)


class _Locks(MemoryLockTable):
    """No database says what the size of a database semaphore is. One workflow needs one slot."""

    def request(
        self, claim: Claim, answer: Callable[[LockAnswer], None], *, held: bool = False
    ) -> None:
        for lock in filter(is_in_database, claim.locks):
            self.set_limit(lock, 1)
        super().request(claim, answer, held=held)

"""Driving a set of local workflows to their end."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import DiskFull, PortError, Unavailable, Unusable
from tiphys.base.log_throttle import LogThrottle
from tiphys.listeners.combined import Listeners
from tiphys.ports.listener import Listener
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow

_log = logging.getLogger(__name__)


class _Faults(Listener):
    """The controller tries again for ever. Somebody must hear why, or the command would hang."""

    def __init__(self, *, waits_for_room: bool) -> None:
        self._waits_for_room = waits_for_room
        self._log_throttle = LogThrottle(time.monotonic)
        self.fatal: asyncio.Future[Unusable] = asyncio.get_running_loop().create_future()

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        may_pass = self._waits_for_room and isinstance(error, DiskFull)
        if isinstance(error, Unusable) and not may_pass:
            if not self.fatal.done():
                self.fatal.set_result(error)
        elif isinstance(error, Unusable | Unavailable) and self._log_throttle.is_due(str(error)):
            _log.warning("%s", error)

    async def raise_fatal(self) -> None:
        raise left_unfinished(await self.fatal)


def left_unfinished(cause: PortError) -> PortError:
    return PortError(
        f"{cause}\nSteps may still be running. Afterwards, `tiphys resume` carries on."
    )


async def drive_all(
    machine: MachineBackend, owned: Sequence[ObjectMeta], listener: Listener | None = None
) -> list[Workflow | None]:
    """Each workflow as it ended, or None if it was deleted. The caller has claimed them.

    With no `listener` nobody is waiting for the command, so it outlasts a full disk.
    """
    for workflow in owned:
        await machine.settings.of(workflow)  # Invalid settings are refused before anything runs.
    faults = _Faults(waits_for_room=listener is None)
    controller = machine.controller(Listeners(faults, listener or Listener()))

    async def drive(workflow: ObjectMeta) -> Workflow | None:
        try:
            ended = await controller.drive(workflow.namespace, workflow.name)
            if ended and ended.metadata.labels.get(keys.ARCHIVING_STATUS) == keys.ARCHIVING_PENDING:
                from tiphys.app.local.housekeeping import archive_now

                await archive_now(machine, workflow)
            return ended
        finally:
            machine.ownership.release(workflow.namespace, workflow.name)

    async with asyncio.TaskGroup() as tasks:
        alarm = tasks.create_task(faults.raise_fatal())
        runs = [tasks.create_task(drive(workflow)) for workflow in owned]
        await asyncio.wait(runs)
        alarm.cancel()
    return [run.result() for run in runs]


async def claim_and_drive(home: Path, wanted: list[ObjectMeta]) -> None:
    machine = MachineBackend(home)
    try:
        owned = [each for each in wanted if machine.ownership.try_claim(each.namespace, each.name)]
        print("claimed", flush=True)
        if owned:
            await drive_all(machine, owned)
    finally:
        await machine.close()

"""A resident controller's housekeeping on one machine: done on time by a server, or else late."""

import asyncio
import logging
import time
from collections import deque
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.controller.housekeeping.index import Entry, entry_of
from tiphys.expressions.errors import ExpressionError
from tiphys.local.deleted import deleted_with_steps
from tiphys.operations.retention import due_for_deletion, recorded_expiry
from tiphys.ports.listener import Listener
from tiphys.service.backend import Backend
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import CronWorkflow, Workflow

if TYPE_CHECKING:
    from tiphys.controller.housekeeping.archiving import Archiving

_log = logging.getLogger(__name__)

_LEFTOVER_SECONDS = 1


async def serve(machine: MachineBackend) -> None:
    """Be the home's controller until cancelled: run what has no owner, cron, TTLs and archiving."""
    from tiphys.controller.housekeeping.loop import run_housekeeping
    from tiphys.controller.observability.phase_log import PhaseLog

    if not machine.ownership.try_serve():
        raise PortError(f"another server is already running on {machine.home}")
    controller = machine.controller(PhaseLog(time.time))

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(controller.run())
        tasks.create_task(_follow_deletions(machine))
        await run_housekeeping(
            machine.store,
            machine.runner,
            machine.settings,
            archive=lambda: machine.archive,
            assign_runner=machine.assign_runner,
        )


async def _remove_leftovers(machine: MachineBackend) -> None:
    for workflow in await deleted_with_steps(machine.home, machine.store):
        try:
            await machine.runner.remove(workflow)
        except (OSError, PortError) as error:
            _log.warning("cannot remove the steps of a deleted workflow: %s", error)


async def _follow_deletions(machine: MachineBackend) -> None:
    counts: deque[int] = deque([-1], maxlen=3)
    while True:
        with suppress(Unavailable):
            counts.append(await machine.store.count_deletions())
            # Twice for each deletion, since the workflow's owner may still have been writing.
            if counts[0] != counts[-1]:
                await _remove_leftovers(machine)
        await asyncio.sleep(_LEFTOVER_SECONDS)


async def archive_now(machine: MachineBackend, workflow: ObjectMeta) -> None:
    try:
        await _archiving(machine).copy_now((workflow.namespace, workflow.name))
    except PortError as error:
        _log.warning("%s is not archived yet: %s", workflow.name, error)


async def catch_up(backend: Backend) -> None:
    """With no server to do it on time, archive and delete the finished workflows that are due."""
    if not isinstance(backend, MachineBackend) or backend.ownership.is_served():
        return
    finished: dict[str, dict[Entry, ObjectMeta]] = {}  # By namespace.
    async with aclosing(backend.store.watch(Workflow)) as changes:
        while change := await anext(changes):
            if (entry := entry_of(change.metadata)).is_deleting:
                await _delete(backend, change.metadata)  # An earlier deletion did not finish.
            elif entry.awaits_archive:
                await archive_now(backend, change.metadata)
            elif entry.is_done:
                finished.setdefault(entry.namespace, {})[entry] = change.metadata
    for namespace, done in finished.items():
        policy = (await backend.config(namespace)).retention_policy
        oldest_first = sorted(done, key=lambda entry: int(entry.version))
        expiries = ((entry, recorded_expiry(done[entry])) for entry in oldest_first)
        for due in due_for_deletion(expiries, policy, time.time()):
            if not await _is_awaited_by_cron(backend, due):
                await _delete(backend, done[due])
    await _remove_leftovers(backend)
    if any(config.persistence for config in await backend.settings.in_use()):
        try:
            await _archiving(backend).expire_now()
        except (PortError, ExpressionError) as error:
            _log.warning("archiveTTL cannot be applied: %s", error)


async def _delete(machine: MachineBackend, workflow: ObjectMeta) -> None:
    try:
        await machine.delete_as_seen(workflow)
    except NotFound:
        return
    except PortError as error:
        _log.warning("%s is due for deletion: %s", workflow.name, error)


async def _is_awaited_by_cron(machine: MachineBackend, run: Entry) -> bool:
    """Its outcome is not yet counted, and `stopStrategy` may depend on it."""
    if not run.cron:
        return False
    try:
        cron = await machine.store.get(CronWorkflow, run.namespace, run.cron)
    except NotFound:
        return False
    return any(active.get("uid") == run.uid for active in cron.status.active)


def _archiving(machine: MachineBackend) -> "Archiving":
    from tiphys.controller.housekeeping.archiving import Archiving

    return Archiving(
        machine.store, lambda: machine.archive, machine.settings, None, Listener(), time.time
    )

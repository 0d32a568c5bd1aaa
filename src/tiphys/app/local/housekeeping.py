"""A resident controller's chores on one machine: done on time by a server, or else late."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from tiphys.app.local.machine import Machine
from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.expressions.errors import ExpressionError
from tiphys.local.deleted import deleted_with_steps
from tiphys.ports.listener import Listener
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.config.settings import RetentionPolicy
from tiphys.spec.retention import Places
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import CronWorkflow, Workflow

if TYPE_CHECKING:
    from tiphys.controller.housekeeping.archiving import Archiving

_log = logging.getLogger(__name__)

_LEFTOVER_SECONDS = 1


async def serve(machine: Machine) -> None:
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


async def _remove_leftovers(machine: Machine) -> None:
    for workflow in await deleted_with_steps(machine.home, machine.store):
        try:
            await machine.runner.remove(workflow)
        except (OSError, PortError) as error:
            _log.warning("cannot remove the steps of a deleted workflow: %s", error)


async def _follow_deletions(machine: Machine) -> None:
    counts: deque[int] = deque([-1], maxlen=3)
    while True:
        with suppress(Unavailable):
            counts.append(await machine.store.count_deletions())
            # Twice for each deletion, since the workflow's owner may still have been writing.
            if counts[0] != counts[-1]:
                await _remove_leftovers(machine)
        await asyncio.sleep(_LEFTOVER_SECONDS)


async def archive_now(machine: Machine, workflow: ObjectMeta) -> None:
    try:
        await _archiving(machine).copy_now((workflow.namespace, workflow.name))
    except PortError as error:
        _log.warning("%s is not archived yet: %s", workflow.name, error)


async def catch_up(backend: Backend) -> None:
    """With no server to do it on time, archive and delete the finished workflows that are due."""
    if not isinstance(backend, Machine) or backend.ownership.is_served():
        return
    finished: dict[str, list[ObjectMeta]] = {}
    async with aclosing(backend.store.watch(Workflow)) as changes:
        while change := await anext(changes):
            if (metadata := change.metadata).deletion_timestamp:
                await _delete(backend, metadata)  # An earlier deletion did not get to its end.
            elif metadata.labels.get(keys.ARCHIVING_STATUS) == "Pending":
                await archive_now(backend, metadata)
            elif metadata.labels.get(keys.COMPLETED) == "true":
                finished.setdefault(metadata.namespace, []).append(metadata)
    for namespace, workflows in finished.items():
        for due in _due(workflows, (await backend.config(namespace)).retention_policy):
            if not await _is_awaited_by_cron(backend, due):
                await _delete(backend, due)
    await _remove_leftovers(backend)
    if any(config.persistence for config in await backend.settings.in_use()):
        try:
            await _archiving(backend).expire_now()
        except (PortError, ExpressionError) as error:
            _log.warning("archiveTTL cannot be applied: %s", error)


async def _delete(machine: Machine, workflow: ObjectMeta) -> None:
    try:
        await machine.delete_as_seen(workflow)
    except NotFound:
        return
    except PortError as error:
        _log.warning("%s is due for deletion: %s", workflow.name, error)


async def _is_awaited_by_cron(machine: Machine, run: ObjectMeta) -> bool:
    """Its outcome is not yet counted, and `stopStrategy` may depend on it."""
    if not (name := run.labels.get(keys.CRON_WORKFLOW)):
        return False
    try:
        cron = await machine.store.get(CronWorkflow, run.namespace, name)
    except NotFound:
        return False
    return any(active.get("uid") == run.uid for active in cron.status.active)


def _due(finished: list[ObjectMeta], policy: RetentionPolicy | None) -> Iterator[ObjectMeta]:
    now, places = to_timestamp(time.time()), Places(policy)
    for metadata in sorted(finished, key=_age, reverse=True):
        has_expired = (metadata.annotations.get(keys.EXPIRES_AT) or keys.NEVER) <= now
        if has_expired or not places.take(metadata.labels.get(keys.PHASE, "")):
            yield metadata


def _age(workflow: ObjectMeta) -> tuple[str, int]:
    return workflow.creation_timestamp or "", int(workflow.resource_version)


def _archiving(machine: Machine) -> "Archiving":
    from tiphys.controller.housekeeping.archiving import Archiving

    return Archiving(
        machine.store, lambda: machine.archive, machine.settings, None, Listener(), time.time
    )

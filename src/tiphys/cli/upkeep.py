"""A resident controller's chores on one machine: done on time by a server, or else late."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING

from tiphys.cli.machine import Machine
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.errors import NotFound, PortError
from tiphys.ports.listener import Listener
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.base import ObjectMeta
from tiphys.spec.config import RetentionPolicy
from tiphys.spec.kinds import Workflow
from tiphys.spec.retention import Places
from tiphys.spec.times import to_timestamp

if TYPE_CHECKING:
    from tiphys.controller.archiving import Archiving

_log = logging.getLogger(__name__)


async def serve(machine: Machine, listener: Listener | None = None) -> None:
    """Be the home's controller until cancelled: run what has no owner, cron, TTLs and archiving."""
    from tiphys.controller.housekeeping import run_housekeeping

    if not machine.ownership.try_serve():
        raise PortError(f"another server is already running on {machine.home}")
    controller = machine.controller(listener)

    async def remove_steps_of_deleted() -> None:
        async for change in machine.store.watch(Workflow):
            try:
                if change and change.deleted:
                    await machine.runner.remove(change.metadata)
            except (OSError, PortError) as error:
                _log.warning("cannot remove the steps of a deleted workflow: %s", error)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(controller.run())
        tasks.create_task(remove_steps_of_deleted())
        await run_housekeeping(
            machine.store,
            machine.runner,
            machine.settings,
            archive=lambda: machine.archive,
            listener=listener,
        )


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
            if (metadata := change.metadata).labels.get(keys.ARCHIVING_STATUS) == "Pending":
                await archive_now(backend, metadata)
            elif metadata.labels.get(keys.COMPLETED) == "true":
                finished.setdefault(metadata.namespace, []).append(metadata)
    for namespace, workflows in finished.items():
        for due in _due(workflows, (await backend.config(namespace)).retention_policy):
            try:
                await backend.delete_as_seen(due)
            except NotFound:
                continue
            except PortError as error:
                _log.warning("%s is due for deletion: %s", due.name, error)
    if any(config.persistence for config in await backend.settings.in_use()):
        try:
            await _archiving(backend).expire_now()
        except (PortError, ExpressionError) as error:
            _log.warning("archiveTTL cannot be applied: %s", error)


def _due(finished: list[ObjectMeta], policy: RetentionPolicy | None) -> Iterator[ObjectMeta]:
    now, places = to_timestamp(time.time()), Places(policy)
    for metadata in sorted(finished, key=_age, reverse=True):
        has_expired = (metadata.annotations.get(keys.EXPIRES_AT) or keys.NEVER) <= now
        if has_expired or not places.take(metadata.labels.get(keys.PHASE, "")):
            yield metadata


def _age(workflow: ObjectMeta) -> tuple[str, int]:
    return workflow.creation_timestamp or "", int(workflow.resource_version)


def _archiving(machine: Machine) -> "Archiving":
    from tiphys.controller.archiving import Archiving

    return Archiving(
        machine.store, lambda: machine.archive, machine.settings, None, Listener(), time.time
    )

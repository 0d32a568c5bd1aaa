"""A resident controller's chores on one machine: done on time by a server, or else late."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing

from tiphys.cli.machine import Machine
from tiphys.ports.errors import NotFound, PortError
from tiphys.ports.listener import Listener
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.base import ObjectMeta
from tiphys.spec.config import CONFIG_MAP_NAME, Config, RetentionPolicy
from tiphys.spec.kinds import ConfigMap, Workflow
from tiphys.spec.problems import InvalidInput
from tiphys.spec.status import Phase
from tiphys.spec.times import to_timestamp

_log = logging.getLogger(__name__)


async def serve(machine: Machine, listener: Listener | None = None) -> None:
    """Be the home's controller until cancelled: run what has no owner, cron, TTLs and archiving."""
    from tiphys.controller.housekeeping import run_housekeeping

    if not machine.ownership.try_serve():
        raise PortError(f"another server is already running on {machine.home}")
    controller = machine.controller(await machine.config(machine.namespace), listener)

    async def follow_settings() -> None:
        async for change in machine.store.watch(ConfigMap):
            if change and change.metadata.name != CONFIG_MAP_NAME:
                continue
            try:
                if (config := await machine.config(machine.namespace)) != controller.config:
                    controller.configure(config)
            except (InvalidInput, PortError) as error:
                _log.error("%s is invalid, and the last good one stays: %s", CONFIG_MAP_NAME, error)

    async def remove_steps_of_deleted() -> None:
        async for change in machine.store.watch(Workflow):
            try:
                if change and change.deleted:
                    await machine.runner.remove(change.metadata)
            except (OSError, PortError) as error:
                _log.warning("cannot remove the steps of a deleted workflow: %s", error)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(controller.run())
        tasks.create_task(follow_settings())
        tasks.create_task(remove_steps_of_deleted())
        await run_housekeeping(
            machine.store,
            machine.runner,
            lambda: controller.config,
            archive=lambda: machine.archive if _archives(controller.config) else None,
            listener=listener,
        )


async def archive_now(machine: Machine, workflow: ObjectMeta) -> None:
    from tiphys.controller.archiving import Archiving

    config = await machine.config(workflow.namespace)
    archiving = Archiving(
        machine.store, lambda: machine.archive, lambda: config, None, Listener(), time.time
    )
    try:
        await archiving.copy_now((workflow.namespace, workflow.name))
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


def _due(finished: list[ObjectMeta], policy: RetentionPolicy | None) -> Iterator[ObjectMeta]:
    now, kept = to_timestamp(time.time()), Counter[str]()
    room = {}
    if policy:
        room = {
            Phase.SUCCEEDED: policy.completed,
            Phase.FAILED: policy.failed,
            Phase.ERROR: policy.errored,
        }
    for metadata in sorted(finished, key=_age, reverse=True):
        phase = metadata.labels.get(keys.PHASE, "")
        has_expired = (metadata.annotations.get(keys.EXPIRES_AT) or keys.NEVER) <= now
        if has_expired or (phase in room and kept[phase] >= room[phase]):
            yield metadata
        else:
            kept[phase] += 1


def _age(workflow: ObjectMeta) -> tuple[str, int]:
    return workflow.creation_timestamp or "", int(workflow.resource_version)


def _archives(config: Config) -> bool:
    return bool((config.persistence or {}).get("archive"))

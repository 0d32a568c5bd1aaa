"""Driving a set of local workflows to their end, and the background process that does so.

`python -m tiphys.cli.owner HOME` reads lines of NAMESPACE/NAME, claims those workflows, writes a
line to say so, and ends when they have.
"""

import asyncio
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from tiphys.cli.machine import Machine
from tiphys.ports.listener import Listener
from tiphys.spec import keys
from tiphys.spec.base import ObjectMeta
from tiphys.spec.kinds import Workflow


async def drive_all(
    machine: Machine, owned: Sequence[ObjectMeta], listener: Listener | None = None
) -> list[Workflow | None]:
    """Each workflow as it ended, or None if it was deleted. The caller has claimed them."""
    for workflow in owned:
        await machine.settings.of(workflow)  # Invalid settings are refused before anything runs.
    controller = machine.controller(listener)

    async def drive(workflow: ObjectMeta) -> Workflow | None:
        try:
            ended = await controller.drive(workflow.namespace, workflow.name)
            if ended and ended.metadata.labels.get(keys.ARCHIVING_STATUS) == "Pending":
                from tiphys.cli.upkeep import archive_now

                await archive_now(machine, workflow)
            return ended
        finally:
            machine.ownership.release(workflow.namespace, workflow.name)

    async with asyncio.TaskGroup() as tasks:
        runs = [tasks.create_task(drive(workflow)) for workflow in owned]
    return [run.result() for run in runs]


async def _own(home: Path, wanted: list[ObjectMeta]) -> None:
    machine = Machine(home)
    try:
        owned = [each for each in wanted if machine.ownership.try_claim(each.namespace, each.name)]
        print("claimed", flush=True)
        if owned:
            await drive_all(machine, owned)
    finally:
        await machine.close()


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(message)s")
    pairs = (line.partition("/") for line in sys.stdin.read().split())
    wanted = [ObjectMeta(namespace=namespace, name=name) for namespace, _, name in pairs]
    asyncio.run(_own(Path(sys.argv[1]), wanted))


if __name__ == "__main__":
    main()

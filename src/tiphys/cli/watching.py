"""`tiphys run --watch-files`: a run for each save, until Ctrl-C."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from tiphys.app.local.machine import MachineBackend, open_machine
from tiphys.app.project.opening import NotAllowed, ProjectChoice
from tiphys.app.project.watching import Watch
from tiphys.base.errors import BadUsage, NotFound, TiphysError
from tiphys.cli import errors
from tiphys.cli.following import Following, run_in_foreground
from tiphys.cli.render.output import tell
from tiphys.cli.render.text import printable
from tiphys.local.home import find_home
from tiphys.operations.requests import Refused
from tiphys.service.options import Options
from tiphys.spec.hera.target import python_target
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import ObjectMeta

Start = Callable[[MachineBackend], Awaitable[tuple[list[ObjectMeta], Project | None]]]


async def run_on_each_save(
    start: Start, options: Options, choice: ProjectChoice, files: Sequence[str], how: Following
) -> int:
    home = find_home(options.home)
    named = [target.path if (target := python_target(each)) else each for each in files]
    named = [each for each in named if os.path.exists(each)]
    # The watch begins before the files are read, or a save during a slow read would be missed.
    first = choice.load(named)
    assert first  # A choice that prefers the cache always has one.
    watch, is_first = Watch(first, home, named), True
    while True:
        saved = ""
        try:
            async with open_machine(options) as machine:
                owned, project = await start(machine)
                assert project
                watch = Watch(project, home, named, earlier=watch)
                saved, was_interrupted = await _run_until_save(machine, owned, watch, how)
            if was_interrupted:
                return errors.INTERRUPTED
        except TiphysError as error:
            if is_first and isinstance(error, NotAllowed | BadUsage):
                raise
            errors.report(error)
        is_first = False
        if not saved:
            tell("Waiting for a save. Press Ctrl-C to leave.")
            saved = await watch.wait_for_save()
        tell(f"\n{printable(saved)} changed.")


async def _run_until_save(
    machine: MachineBackend, owned: list[ObjectMeta], watch: Watch, how: Following
) -> tuple[str, bool]:
    """The file whose save stopped the workflows, if any, and whether the user stopped them."""
    saved, interrupts = "", list[None]()

    async def stop_on_save() -> None:
        nonlocal saved
        saved = await watch.wait_for_save(beside_steps=machine.runner_name)
        for workflow in owned:
            with suppress(Refused, NotFound):  # It has just ended.
                await machine.stop(workflow.namespace, workflow.name)

    stopping = asyncio.create_task(stop_on_save())
    try:
        await run_in_foreground(machine, owned, how, lambda: interrupts.append(None))
    finally:
        stopping.cancel()
        await asyncio.wait([stopping])
    saved = saved or await watch.saved_meanwhile(beside_steps=machine.runner_name)
    return saved, bool(interrupts)

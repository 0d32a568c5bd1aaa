"""What happens once a command has started a workflow: driving it, following it, or leaving it."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from typing import TextIO

import click
from msgspec import Struct

from tiphys.app.local.interrupts import stopping_on_interrupt
from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.orphans import adopt_in_background, claim_orphans
from tiphys.app.local.owner import drive_all
from tiphys.base.errors import NotFound
from tiphys.cli import errors
from tiphys.cli.arguments import stacked
from tiphys.cli.options import F
from tiphys.cli.render.advice import mention_if_orphaned
from tiphys.cli.render.outcome import print_outcome
from tiphys.cli.render.output import output_option
from tiphys.cli.render.progress import PlainProgress, Progress
from tiphys.cli.render.text import printable
from tiphys.cli.render.workflow import print_workflow
from tiphys.operations.requests import NOTICES
from tiphys.service.backend import Backend, LogOptions
from tiphys.service.lifetime import states_until_end
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, Phase


class Following(Struct, frozen=True, kw_only=True):
    output: str | None = None
    wait: bool = False
    watch: bool = False
    log: bool = False
    detach: bool = False  # A local workflow with no owner gets one in the background.
    quiet: bool = False
    shown: Callable[[Node], bool] | None = None

    @property
    def is_for_programs(self) -> bool:
        return self.output in ("name", "json", "yaml")


def following_options(command: F) -> F:
    """Add the options that reach the command as `output`, `wait`, `watch` and `log`."""
    return stacked(
        output_option(),
        click.option("-w", "--wait", is_flag=True, help="Wait for the workflow to end."),
        click.option("--watch", is_flag=True, help="Show the workflow until it ends."),
        click.option("--log", is_flag=True, help="Print its logs until it ends."),
    )(command)


async def show_started(backend: Backend, workflows: Sequence[Workflow], how: Following) -> int:
    """Show workflows that were just started, and return the exit status.

    Local ones that no process owns run here, in the foreground, unless `how.detach`.
    """
    owned = [] if how.detach else claim_orphans(backend, workflows)
    claimed = {each.uid for each in owned}
    others = [each for each in workflows if each.metadata.uid not in claimed]
    adopt_in_background(backend, others)
    if not how.watch:
        for workflow in others:
            print_workflow(workflow, how.output)
        sys.stdout.flush()
    status = errors.SUCCEEDED
    if owned:
        assert isinstance(backend, MachineBackend)
        status = await run_in_foreground(backend, owned, how)
    if others and (how.wait or how.watch or how.log):
        status = max(status, await follow(backend, others, how))
    return status


async def show_rerun(backend: Backend, workflows: Sequence[Workflow], how: Following) -> int:
    for workflow in workflows:
        for condition in workflow.status.conditions:
            if condition.type in NOTICES:
                click.echo(printable(f"{workflow.metadata.name}: {condition.message}"), err=True)
    return await show_started(backend, workflows, how)


async def run_in_foreground(
    machine: MachineBackend,
    owned: Sequence[ObjectMeta],
    how: Following,
    on_interrupt: Callable[[], None] = lambda: None,
) -> int:
    """Drive workflows that this process has claimed, and tell how they ended."""
    with (
        _progress(sys.stderr, how, len(owned)) as progress,
        stopping_on_interrupt(machine, owned, progress.say, on_interrupt),
    ):
        async with asyncio.TaskGroup() as tasks:
            for workflow in owned if how.log else ():
                tasks.create_task(_print_logs(machine, workflow, how))
            ends = await drive_all(machine, owned, progress)
    for workflow, ended in zip(owned, ends, strict=True):
        await print_outcome(machine, workflow, ended, how.output, how.shown)
    return _status_of(ends)


async def follow(backend: Backend, workflows: Sequence[Workflow], how: Following) -> int:
    """Wait for workflows that another process drives."""

    async def wait_for(workflow: Workflow) -> Workflow | None:
        mention_if_orphaned(backend, workflow)
        try:
            async with aclosing(states_until_end(backend, workflow)) as states:
                async for workflow in states:
                    progress.loaded(workflow)
        except NotFound:
            return None
        finally:
            progress.left(workflow.metadata)
        return workflow

    shown_as = how if how.watch else Following(quiet=True)
    with _progress(sys.stderr, shown_as, len(workflows)) as progress:
        async with asyncio.TaskGroup() as tasks:
            for workflow in workflows if how.log else ():
                tasks.create_task(_print_logs(backend, workflow.metadata, how))
            waits = [tasks.create_task(wait_for(workflow)) for workflow in workflows]
    ends = [wait.result() for wait in waits]
    for workflow, ended in zip(workflows, ends, strict=True):
        if how.watch or ended is None:
            await print_outcome(backend, workflow.metadata, ended, how.output, how.shown)
        elif not (how.is_for_programs or how.log):
            at = (ended.status.finished_at or "").replace("T", " ").replace("Z", " +0000 UTC")
            click.echo(f"{ended.metadata.name} {ended.status.phase} at {at}")
    return _status_of(ends)


def _status_of(ends: Sequence[Workflow | None]) -> int:
    is_success = all(each and each.status.phase == Phase.SUCCEEDED for each in ends)
    return errors.SUCCEEDED if is_success else errors.FAILED


async def _print_logs(backend: Backend, workflow: ObjectMeta, how: Following) -> None:
    from tiphys.cli.render.logs import print_logs

    stream = sys.stderr if how.is_for_programs else sys.stdout
    with suppress(NotFound, BrokenPipeError):  # The workflow goes on without a reader.
        await print_logs(
            backend, workflow.namespace, workflow.name, LogOptions(follow=True), stream
        )


@contextmanager
def _progress(stream: TextIO, how: Following, count: int) -> Iterator[Progress]:
    progress: Progress
    if how.quiet:
        progress = Progress(stream)
    elif stream.isatty() and os.environ.get("TERM") != "dumb" and not how.log:
        from tiphys.cli.render.live import LiveProgress

        progress = LiveProgress(stream, how.shown)
    else:
        progress = PlainProgress(stream, name_workflows=count > 1)
    try:
        yield progress
    finally:
        progress.close()

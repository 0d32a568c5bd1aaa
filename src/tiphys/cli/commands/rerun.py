"""`tiphys retry` and `tiphys resubmit`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from tiphys.app.files.documents import Files
from tiphys.app.files.edit import retry_edited
from tiphys.app.local.machine import Machine
from tiphys.app.project.opening import read_project_again
from tiphys.cli.arguments import (
    apply_to_each,
    chosen_names,
    node_selector_option,
    parameter_option,
    selector_options,
    workflow_names,
)
from tiphys.cli.backends import with_backend
from tiphys.cli.following import Following, following_options, see_through
from tiphys.cli.project_flags import ask
from tiphys.cli.render.output import tell
from tiphys.cli.render.text import printable
from tiphys.operations.requests import (
    KEEP,
    NOTICES,
    REFUSE,
    RERUN,
    ResubmitOptions,
    RetryOptions,
)
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import Workflow

_detach_option = click.option(
    "-d", "--detach", is_flag=True, help="On this machine, run it in the background."
)


def affected_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the two ways on from a changed parameter. The command gets them as `affected_steps`."""

    @click.option(
        "--rerun-affected", is_flag=True, help="Also run again the steps that a change affects."
    )
    @click.option(
        "--keep-affected", is_flag=True, help="Keep the results of steps that had an old value."
    )
    @functools.wraps(command)
    def callback(rerun_affected: bool, keep_affected: bool, **given: Any) -> Any:
        if rerun_affected and keep_affected:
            raise click.UsageError("Give only one of --rerun-affected and --keep-affected.")
        choice = RERUN if rerun_affected else KEEP if keep_affected else REFUSE
        return command(affected_steps=choice, **given)

    return callback


async def see_rerun_through(backend: Backend, workflows: Sequence[Workflow], how: Following) -> int:
    for workflow in workflows:
        for condition in workflow.status.conditions:
            if condition.type in NOTICES:
                click.echo(printable(f"{workflow.metadata.name}: {condition.message}"), err=True)
    return await see_through(backend, workflows, how)


@click.command()
@workflow_names(required=False)
@parameter_option
@affected_options
@click.option("--restart-successful", is_flag=True, help="Also run the selected steps again.")
@node_selector_option("The steps for --restart-successful")
@click.option(
    "--from",
    "from_nodes",
    multiple=True,
    metavar="STEP",
    help="Also run this step again, and all that follows it.",
)
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Go on with this edited workflow or template.",
)
@selector_options
@following_options
@_detach_option
@with_backend
async def retry(
    backend: Backend,
    names: tuple[str, ...],
    parameters: tuple[str, ...],
    affected_steps: str,
    restart_successful: bool,
    node_field_selector: str,
    from_nodes: tuple[str, ...],
    files: tuple[str, ...],
    selector: str,
    field_selector: str,
    output: str | None,
    **flags: bool,
) -> int:
    """Run the failed steps of workflows again, and keep the results of the others.

    A new parameter or an edit is refused if it changes a step whose result would be kept.
    On this machine they run in the foreground, unless a server runs them.
    """
    if restart_successful != bool(node_field_selector):
        flags_needed = "--restart-successful and --node-field-selector"
        click.echo(f"warning: {flags_needed} have no effect unless both are given", err=True)
    options = RetryOptions(
        restart_successful=restart_successful,
        node_field_selector=node_field_selector,
        parameters=list(parameters),
        from_nodes=list(from_nodes),
        affected_steps=affected_steps,
    )
    retried, status = await apply_to_each(
        await _with_present_projects(
            backend, await chosen_names(backend, names, selector, field_selector)
        ),
        lambda name: (
            retry_edited(backend, name, Files(files, tell), options)
            if files
            else backend.retry(backend.namespace, name, options)
        ),
    )
    return max(status, await see_rerun_through(backend, retried, _following(output, flags)))


@click.command()
@workflow_names(required=False)
@parameter_option
@affected_options
@click.option("--memoized", is_flag=True, help="Keep the results of the steps that succeeded.")
@click.option("--priority", type=int, help="Override the priority.")
@selector_options
@following_options
@_detach_option
@with_backend
async def resubmit(
    backend: Backend,
    names: tuple[str, ...],
    parameters: tuple[str, ...],
    affected_steps: str,
    memoized: bool,
    priority: int | None,
    selector: str,
    field_selector: str,
    output: str | None,
    **flags: bool,
) -> int:
    """Run a copy of each workflow, under a new name.

    On this machine they run in the foreground, unless a server runs them.
    """
    options = ResubmitOptions(
        memoized=memoized,
        parameters=list(parameters),
        priority=priority,
        affected_steps=affected_steps,
    )
    copies, status = await apply_to_each(
        await _with_present_projects(
            backend, await chosen_names(backend, names, selector, field_selector)
        ),
        lambda name: backend.resubmit(backend.namespace, name, options),
    )
    return max(status, await see_rerun_through(backend, copies, _following(output, flags)))


async def _with_present_projects(backend: Backend, names: list[str]) -> list[str]:
    if isinstance(backend, Machine):
        for name in names:
            await read_project_again(backend, name, ask)
    return names


def _following(output: str | None, flags: dict[str, bool]) -> Following:
    return Following(
        output=output,
        wait=flags["wait"],
        watch=flags["watch"],
        log=flags["log"],
        detach=flags["detach"],
    )

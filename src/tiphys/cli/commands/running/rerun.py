"""`tiphys retry` and `tiphys resubmit`."""

from typing import Any

import click

from tiphys.app.files.documents import Files
from tiphys.app.files.edit import retry_edited
from tiphys.app.local.machine import MachineBackend
from tiphys.app.project.opening import read_project_again
from tiphys.cli.arguments import (
    apply_to_each,
    chosen_names,
    parameter_option,
    selector_options,
    workflow_names,
)
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.project import ask
from tiphys.cli.flags.rerun import affected_options, restart_options, resubmit_options
from tiphys.cli.following import Following, following_options, show_rerun
from tiphys.cli.render.output import tell
from tiphys.operations.requests import (
    ResubmitOptions,
    RetryOptions,
)
from tiphys.service.backend import Backend

_detach_option = click.option(
    "-d", "--detach", is_flag=True, help="On this machine, run it in the background."
)


@click.command()
@workflow_names(required=False)
@parameter_option
@affected_options
@restart_options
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
    **how: Any,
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
    return max(status, await show_rerun(backend, retried, Following(**how)))


@click.command()
@workflow_names(required=False)
@parameter_option
@affected_options
@resubmit_options
@selector_options
@following_options
@_detach_option
@with_backend
async def resubmit(
    backend: Backend,
    names: tuple[str, ...],
    options: ResubmitOptions,
    selector: str,
    field_selector: str,
    **how: Any,
) -> int:
    """Run a copy of each workflow, under a new name.

    On this machine they run in the foreground, unless a server runs them.
    """
    copies, status = await apply_to_each(
        await _with_present_projects(
            backend, await chosen_names(backend, names, selector, field_selector)
        ),
        lambda name: backend.resubmit(backend.namespace, name, options),
    )
    return max(status, await show_rerun(backend, copies, Following(**how)))


async def _with_present_projects(backend: Backend, names: list[str]) -> list[str]:
    if isinstance(backend, MachineBackend):
        for name in names:
            await read_project_again(backend, name, ask)
    return names

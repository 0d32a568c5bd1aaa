"""`tiphys suspend`, `resume`, `stop`, `terminate` and `node set`."""

from collections.abc import Awaitable, Callable, Sequence

import click

from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.orphans import adopt_in_background, claim_orphans, is_orphaned
from tiphys.cli import errors
from tiphys.cli.arguments import (
    NODE_PHASES,
    apply_to_each,
    chosen_names,
    complete_workflow,
    node_selector_option,
    selector_options,
    workflow_names,
)
from tiphys.cli.backends import with_backend
from tiphys.cli.following import Following, run_in_foreground
from tiphys.cli.render.advice import command_for, mention_if_orphaned
from tiphys.cli.render.outcome import print_outcome
from tiphys.cli.render.output import output_option
from tiphys.cli.render.progress import path_of
from tiphys.cli.render.text import printable
from tiphys.operations.requests import NodeValues
from tiphys.operations.steering import awaits_resume, has_ended, is_suspended
from tiphys.operations.submit import parse_pairs
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Phase

_GATES_NAMED = 10

_dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what would be done.")


@click.command()
@workflow_names(required=True)
@with_backend
async def suspend(backend: Backend, names: tuple[str, ...]) -> int:
    """Let workflows start no more steps. Those that are running go on."""
    done, status = await apply_to_each(names, lambda name: backend.suspend(backend.namespace, name))
    for workflow in done:
        click.echo(f"workflow {workflow.metadata.name} suspended")
    return status


@click.command()
@workflow_names(required=True)
@node_selector_option("Resume only these suspended steps")
@output_option()
@click.option("-d", "--detach", is_flag=True, help="On this machine, run it in the background.")
@with_backend
async def resume(
    backend: Backend,
    names: tuple[str, ...],
    node_field_selector: str,
    output: str | None,
    detach: bool,
) -> int:
    """Carry on with workflows that are suspended, or whose `tiphys run` was killed.

    On this machine, one that no process is running is only adopted, and runs in the foreground.
    What is suspended in it goes on waiting, for a second `resume` or for --node-field-selector.
    """
    how = Following(output=output)
    adopted: set[str] = set()

    async def carry_on(name: str) -> Workflow:
        if isinstance(backend, MachineBackend):
            found = await backend.get(Workflow, backend.namespace, name)
            if is_orphaned(backend, found):
                adopted.add(found.metadata.uid)
                if not node_field_selector:  # Carrying on after a crash is no approval.
                    return found
        return await backend.resume(backend.namespace, name, node_field_selector)

    done, status = await apply_to_each(names, carry_on)
    done = list({workflow.metadata.uid: workflow for workflow in done}.values())
    for workflow in done:
        if has_ended(workflow) and isinstance(backend, MachineBackend):
            # Its owner was killed only just in time, so tell what that owner would have.
            click.echo(f"workflow {workflow.metadata.name} has already ended", err=True)
            await print_outcome(backend, workflow.metadata, workflow, output)
            if workflow.status.phase != Phase.SUCCEEDED:
                status = max(status, errors.FAILED)
        elif workflow.metadata.uid in adopted and is_suspended(workflow):
            click.echo(f"workflow {workflow.metadata.name} adopted", err=how.is_for_programs)
            _say_what_waits(workflow, is_detached=detach)
        else:
            click.echo(f"workflow {workflow.metadata.name} resumed", err=how.is_for_programs)
    if detach:
        adopt_in_background(backend, done)
    elif isinstance(backend, MachineBackend) and (owned := claim_orphans(backend, done)):
        status = max(status, await run_in_foreground(backend, owned, how))
    return status


def _say_what_waits(workflow: Workflow, *, is_detached: bool) -> None:
    name, again = workflow.metadata.name, command_for("resume", workflow.metadata)
    gates = [path_of(workflow, n) for n in workflow.status.nodes.values() if awaits_resume(n)]
    if len(gates) > _GATES_NAMED:
        gates[_GATES_NAMED:] = [f"and {len(gates) - _GATES_NAMED} more"]
    if workflow.spec.suspend:
        click.echo(f"{name} is still suspended.", err=True)
    if gates:
        click.echo(printable(f"Still waiting in {name}: {', '.join(gates)}"), err=True)
    where = "" if is_detached else " in another terminal"
    click.echo(f"To approve and let it go on, run this again{where}: {again}", err=True)


@click.command()
@workflow_names(required=False)
@node_selector_option("Only fail these suspended steps")
@click.option("--message", default="", help="The message for the steps that are selected.")
@selector_options
@_dry_run_option
@with_backend
async def stop(
    backend: Backend,
    names: tuple[str, ...],
    node_field_selector: str,
    message: str,
    selector: str,
    field_selector: str,
    dry_run: bool,
) -> int:
    """End workflows, and run their exit handlers."""
    return await _shut_down(
        backend,
        await chosen_names(backend, names, selector, field_selector),
        lambda name: backend.stop(backend.namespace, name, node_field_selector, message),
        "stopped",
        dry_run,
    )


@click.command()
@workflow_names(required=False)
@selector_options
@_dry_run_option
@with_backend
async def terminate(
    backend: Backend, names: tuple[str, ...], selector: str, field_selector: str, dry_run: bool
) -> int:
    """End workflows at once, without their exit handlers."""
    return await _shut_down(
        backend,
        await chosen_names(backend, names, selector, field_selector),
        lambda name: backend.terminate(backend.namespace, name),
        "terminated",
        dry_run,
    )


async def _shut_down(
    backend: Backend,
    names: Sequence[str],
    operation: Callable[[str], Awaitable[Workflow]],
    past_tense: str,
    dry_run: bool,
) -> int:
    if dry_run:
        for name in names:
            click.echo(f"workflow {name} {past_tense} (dry-run)")
        return errors.SUCCEEDED
    done, status = await apply_to_each(names, operation)
    adopt_in_background(backend, done)  # Some process must end the steps.
    for workflow in done:
        click.echo(f"workflow {workflow.metadata.name} {past_tense}")
    return status


@click.group()
def node() -> None:
    """Act on the steps of a workflow."""


@node.command("set")
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@node_selector_option("The suspended steps to set")
@click.option("--phase", type=NODE_PHASES, help="Their new phase.")
@click.option("-m", "--message", default="", help="Their new message.")
@click.option(
    "-p",
    "--output-parameter",
    "outputs",
    multiple=True,
    metavar="NAME=VALUE",
    help="Supply an output.",
)
@with_backend
async def set_node(
    backend: Backend,
    name: str,
    node_field_selector: str,
    phase: str | None,
    message: str,
    outputs: tuple[str, ...],
) -> None:
    """Set the phase, the message or the supplied outputs of suspended steps."""
    supplied = {key: _unquoted(value) for key, value in parse_pairs(outputs, "parameter").items()}
    values = NodeValues(phase=phase or "", message=message, output_parameters=supplied)
    workflow = await backend.set_nodes(backend.namespace, name, node_field_selector, values)
    click.echo("workflow values set")
    mention_if_orphaned(backend, workflow)


def _unquoted(value: str) -> str:
    """Argo takes a value that is a quoted string for what is inside the quotes."""
    import json

    try:
        return str(json.loads(value)) if value.startswith('"') else value
    except ValueError:
        return value

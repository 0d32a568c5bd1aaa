"""`tiphys cp`."""

from pathlib import Path

import click

from tiphys.cli import errors
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render import text
from tiphys.service.artifact_copy import Wanted, copy_artifacts
from tiphys.service.backend import Backend


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--node-id", default="", help="Only this node's artifacts.")
@click.option("--template-name", default="", help="Only the artifacts of this template's nodes.")
@click.option("--artifact-name", default="", help="Only artifacts of this name.")
@click.option(
    "--path",
    "layout",
    default="{namespace}/{workflowName}/{nodeId}/outputs/{artifactName}",
    show_default=True,
    help="Where each goes in the folder. It may also use {templateName}.",
)
@try_option
@with_backend
async def cp(
    backend: Backend,
    name: str,
    folder: Path,
    node_id: str,
    template_name: str,
    artifact_name: str,
    layout: str,
    try_number: int | None,
) -> int:
    """Copy a workflow's output artifacts to a folder, as they are stored."""
    workflow = await read_try(backend, name, try_number)
    only = Wanted(node_id, template_name, artifact_name)
    status = errors.SUCCEEDED
    async for result in copy_artifacts(backend, workflow, only, folder, layout):
        if isinstance(result, Path):
            click.echo(f'Created "{text.printable(str(result))}"')
        else:
            errors.report(result.error, subject=f"{result.artifact} of {result.node_id}")
            status = errors.FAILED
    return status

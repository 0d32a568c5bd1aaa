"""`tiphys why`."""

import gc

import click
import msgspec

from tiphys.app.local.orphans import is_orphaned
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render.why import print_explanation, without_owner
from tiphys.service.backend import Backend
from tiphys.service.why import LOG_LINES, explain_stored
from tiphys.spec.yaml.writing import to_yaml


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("node", default="", metavar="[STEP]")
@click.option(
    "--tail",
    type=click.IntRange(0, 10_000),
    default=LOG_LINES,
    show_default=True,
    metavar="LINES",
    help="How much of each step's log to show.",
)
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="The form of the output.")
@try_option
@with_backend
async def why(
    backend: Backend, name: str, node: str, tail: int, output: str | None, try_number: int | None
) -> None:
    """Say why a workflow or a step failed, waits or was skipped.

    STEP is a step's name, its path (build.compile), a node's ID, a pod or a template.
    The workflow @latest is the newest.
    """
    gc.disable()  # As `get` does.
    workflow = await read_try(backend, name, try_number)
    explanation = await explain_stored(backend, workflow, node, lines=tail)
    if is_orphaned(backend, workflow):
        explanation.causes.insert(0, without_owner(workflow))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(explanation), indent=4))
    elif output == "yaml":
        click.echo(to_yaml(msgspec.json.decode(msgspec.json.encode(explanation))), nl=False)
    else:
        print_explanation(workflow, explanation)

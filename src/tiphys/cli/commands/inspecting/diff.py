"""`tiphys diff`."""

import sys

import click

from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try
from tiphys.cli.render import text
from tiphys.cli.render.diff import describe_diff
from tiphys.cli.render.output import print_json
from tiphys.operations.tries import tries_of
from tiphys.service.backend import Backend
from tiphys.service.compare import ArtifactBudget, compare_stored

_LARGEST_ARTIFACT = 4 << 30


@click.command()
@click.argument("first", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("second", metavar="[WORKFLOW]", default="", shell_complete=complete_workflow)
@click.option("-o", "--output", type=click.Choice(["json"]), help="The form of the output.")
@click.option("--all", "shows_all", is_flag=True, help="Show every step, and values in full.")
@click.option("--no-artifacts", is_flag=True, help="Do not read artifacts to compare them.")
@click.option("--no-color", is_flag=True, help="Use no colours.")
@with_backend
async def diff(
    backend: Backend,
    first: str,
    second: str,
    output: str | None,
    shows_all: bool,
    no_artifacts: bool,
    no_color: bool,
) -> None:
    """Show how two runs differ in spec, parameters, outputs and time.

    WORKFLOW@NUMBER names a try of a workflow that was retried. A single workflow is compared with
    its try before.
    """
    right = await read_try(backend, second or first)
    if not second:
        name, number = right.metadata.name, tries_of(right.metadata).number
        if number == 1:
            raise click.UsageError(f"{first} has no try before it. Name a second workflow.")
        first = f"{name}@{number - 1}"
    left = await read_try(backend, first)
    budget = None if no_artifacts else ArtifactBudget(_LARGEST_ARTIFACT)
    found = await compare_stored(backend, left, right, budget)
    if output:
        print_json(found)
    else:
        colour = text.wants_colour(sys.stdout) and not no_color
        click.echo(describe_diff(found, shows_all=shows_all, colour=colour))

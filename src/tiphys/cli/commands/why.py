"""`tiphys why`."""

import gc
import shlex
import sys

import click
import msgspec

from tiphys.app.local.orphans import is_orphaned
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.render import text
from tiphys.cli.render.advice import command_for
from tiphys.cli.tries import read_try, try_option
from tiphys.explain.answer import Explanation, Finding, Kind
from tiphys.explain.wording import body_of, heading_of
from tiphys.operations.steering import has_ended
from tiphys.service.backend import Backend
from tiphys.service.why import LOG_LINES, explain_stored
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL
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
        explanation.causes.insert(0, _without_owner(workflow))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(explanation), indent=4))
    elif output == "yaml":
        click.echo(to_yaml(msgspec.json.decode(msgspec.json.encode(explanation))), nl=False)
    else:
        _print(workflow, explanation)


def _without_owner(workflow: Workflow) -> Finding:
    return Finding(
        kind=Kind.CONTROLLER,
        name=workflow.metadata.name,
        summary="stands still, since no process is running it",
        details=[f"To carry on: {command_for('resume', workflow.metadata)}"],
    )


def _print(workflow: Workflow, explanation: Explanation) -> None:
    colour = "red" if explanation.phase in UNSUCCESSFUL else "bold"
    lines = [text.printable(f"{explanation.name}: {explanation.phase or 'not started'}")]
    for finding in explanation.causes:
        heading = text.coloured(
            heading_of(finding), colour if text.wants_colour(sys.stdout) else ""
        )
        lines += ["", heading, *body_of(finding)]
    if explanation.more:
        lines += ["", f"Causes not shown: {explanation.more:,}. Name a step to see its own."]
    if advice := _advice(workflow, explanation.causes):
        lines += ["", *map(text.printable, advice)]
    click.echo("\n".join(lines))


def _advice(workflow: Workflow, findings: list[Finding]) -> list[str]:
    metadata = workflow.metadata
    if any(finding.kind == Kind.SUSPENDED for finding in findings):
        is_unowned = any(finding.kind == Kind.CONTROLLER for finding in findings)
        when = ", once a process is running it" if is_unowned else ""
        return [f"To go on{when}: {command_for('resume', metadata)}"]
    failed = next((finding for finding in findings if finding.pod), None)
    if failed is None or not has_ended(workflow):
        return []
    return [
        f"To open a shell in it: {command_for('debug', metadata)} {shlex.quote(failed.name)}",
        f"To rerun with a fix:   {command_for('retry', metadata)} --file EDITED.yaml",
    ]

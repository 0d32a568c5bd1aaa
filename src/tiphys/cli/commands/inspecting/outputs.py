"""`tiphys outputs`."""

import time
from collections import defaultdict
from pathlib import Path

import click

from tiphys.base.errors import PortError
from tiphys.cli import errors
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render.output import print_json
from tiphys.results.outputs import chosen_steps, outputs_of, parameters_of, wanted_artifacts
from tiphys.results.steps import RunSteps, head_of
from tiphys.service.backend import Backend
from tiphys.spec.project.types import OUTPUTS_FOLDER


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("step", required=False, default="")
@click.option(
    "-d",
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Where the artifacts go. The default is {OUTPUTS_FOLDER}/WORKFLOW.",
)
@click.option("--no-artifacts", is_flag=True, help="Only print, and write no files.")
@click.option("--force", is_flag=True, help="Replace files that have other content.")
@try_option
@with_backend
async def outputs(
    backend: Backend,
    name: str,
    step: str,
    folder: Path | None,
    no_artifacts: bool,
    force: bool,
    try_number: int | None,
) -> int:
    """Print a workflow's output parameters as JSON, and unpack its artifacts.

    Each step's artifacts go to a folder that is named after it. STEP is a step's name, its path
    (build.compile), a loop, a node's ID, a pod or a template.
    """
    workflow = await read_try(backend, name, try_number)
    steps, head = RunSteps(workflow), head_of(workflow, time.time())
    chosen, status = chosen_steps(steps, step), errors.SUCCEEDED
    places = defaultdict[str, dict[str, str]](dict)
    for wanted in () if no_artifacts else wanted_artifacts(steps, chosen):
        from tiphys.app.outputs import place_artifact

        root = folder or Path(OUTPUTS_FOLDER, head.name)
        try:
            path = await place_artifact(backend, workflow, wanted, root, force=force)
            places[wanted.step][wanted.artifact.name] = str(path)
        except PortError as error:
            errors.report(error, subject=f"{wanted.artifact.name} of {wanted.step}")
            status = errors.FAILED
    print_json(
        {
            "run": head,
            "parameters": parameters_of(workflow.status.outputs),
            "steps": {key: outputs_of(steps, node, places[key]) for key, node in chosen.items()},
        }
    )
    return status

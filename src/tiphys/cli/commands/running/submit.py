"""`tiphys submit`."""

import click
from msgspec import structs

from tiphys.app.files.documents import Files
from tiphys.app.files.submission import describe_conditions, prepare
from tiphys.app.local.machine import MachineBackend
from tiphys.app.local.orphans import adopt_in_background
from tiphys.app.project.missing import check_needs
from tiphys.app.project.opening import ProjectChoice, prepare_in_project
from tiphys.cli import errors
from tiphys.cli.arguments import files_argument, node_filter, node_filter_options, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.project import ask, project_options
from tiphys.cli.flags.submit import runner_option, source_option, submit_options
from tiphys.cli.following import Following, following_options, show_started
from tiphys.cli.render.output import tell
from tiphys.cli.render.workflow import print_workflow
from tiphys.local.store.given import Bundle
from tiphys.operations.requests import SubmitOptions
from tiphys.service.backend import Backend
from tiphys.spec.project.types import Overrides
from tiphys.spec.types.kinds import Resource, Workflow


@click.command()
@files_argument(required=False)
@source_option
@submit_options
@following_options
@node_filter_options
@click.option("--dry-run", is_flag=True, help="Check and print the workflow, and create nothing.")
@click.option("--server-dry-run", is_flag=True, help="Likewise, and let the server check it too.")
@runner_option
@project_options
@strict_option
@with_backend
async def submit(
    backend: Backend,
    files: tuple[str, ...],
    source: tuple[type[Resource], str] | None,
    submission: SubmitOptions,
    output: str | None,
    wait: bool,
    watch: bool,
    log: bool,
    status: str | None,
    node_field_selector: str,
    dry_run: bool,
    server_dry_run: bool,
    runner: str | None,
    choice: ProjectChoice,
    strict: bool,
) -> int:
    """Start workflows, and return at once.

    On this machine `tiphys server` runs them, or else a background process that ends with them.
    """
    is_dry = dry_run or server_dry_run
    if not (files or source):
        raise click.UsageError("Give a file, or --from.")
    if is_dry and (wait or watch or log):
        raise click.UsageError("A dry run creates nothing to wait for, to watch or to log.")
    machine = backend if isinstance(backend, MachineBackend) else None
    if machine:
        machine.runner_flag = runner
    elif runner:
        raise click.UsageError("--runner is for this machine.")
    elif choice.file or choice.overrides != Overrides():
        raise click.UsageError("A project, its limits and its cache are for this machine.")
    shown = node_filter(status, node_field_selector)
    how = Following(output=output, wait=wait, watch=watch, log=log, shown=shown, detach=True)

    project = None
    if (
        source
        and not files
        and not (machine and (choice.find_file() or choice.overrides != Overrides()))
    ):
        options = structs.replace(submission, dry_run=dry_run, server_dry_run=server_dry_run)
        workflows = [await backend.submit_from(source[0], backend.namespace, source[1], options)]
    else:
        read = Files(files, tell, strict=strict)
        read.place_in(backend.namespace)
        if machine:
            workflows, project = await prepare_in_project(
                machine, read, source, submission, choice, ask
            )
        else:
            workflows = await prepare(backend, read, source, submission)
        if machine and not is_dry:
            # Without a project file, what is missing may yet be stored before a step needs it.
            is_allowed = choice.allows_missing or not (project and project.file)
            await check_needs(machine, read, workflows, project, is_allowed=is_allowed)
        if not is_dry:
            workflows = await _create_all(backend, read, workflows)
        elif server_dry_run and not isinstance(backend, MachineBackend):
            workflows = [await backend.create(each, dry_run=True) for each in workflows]
    if not is_dry:
        if machine:
            tell(describe_conditions(machine, workflows, project))
        return await show_started(backend, workflows, how)
    for workflow in workflows:
        print_workflow(workflow, output or "yaml")
    return errors.SUCCEEDED


async def _create_all(backend: Backend, files: Files, workflows: list[Workflow]) -> list[Workflow]:
    if isinstance(backend, MachineBackend):
        for resource in files.of_kind(Resource):
            if not isinstance(resource, Workflow):
                await backend.put(resource)
    created: list[Workflow] = []
    try:
        for workflow in workflows:
            if isinstance(backend, MachineBackend) and files.library:
                created.append(await backend.create_checked(workflow, _unless_stored(files)))
            else:
                created.append(await backend.create(workflow))
    except BaseException:
        adopt_in_background(backend, created)  # Those that exist must still run.
        for workflow in created:
            click.echo(f"workflow {workflow.metadata.name} was submitted", err=True)
        raise
    return created


def _unless_stored(files: Files) -> Bundle:
    """The project's objects, but for those that the files have just replaced in the home."""
    stored = {(type(each), each.metadata.name) for each in files.of_kind(Resource)}
    return Bundle(each for each in files.library if (type(each), each.metadata.name) not in stored)

"""`tiphys submit`."""

import click
from msgspec import structs

from tiphys.app.files.documents import Files
from tiphys.app.files.submission import describe_conditions, prepare
from tiphys.app.local.machine import Machine
from tiphys.app.local.orphans import adopt_in_background
from tiphys.cli import errors
from tiphys.cli.arguments import files_argument, node_filter, node_filter_options, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.following import Following, following_options, see_through
from tiphys.cli.render.output import tell
from tiphys.cli.render.workflow import print_workflow
from tiphys.cli.submit_flags import runner_option, source_option, submit_options
from tiphys.operations.requests import SubmitOptions
from tiphys.service.backend import Backend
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
    if isinstance(backend, Machine):
        backend.runner_wish = runner or backend.runner_wish
    elif runner:
        raise click.UsageError("--runner is for this machine.")
    shown = node_filter(status, node_field_selector)
    how = Following(output=output, wait=wait, watch=watch, log=log, shown=shown, detach=True)

    if source and not files:
        options = structs.replace(submission, dry_run=dry_run, server_dry_run=server_dry_run)
        workflows = [await backend.submit_from(source[0], backend.namespace, source[1], options)]
    else:
        read = Files(files, tell, strict=strict)
        read.place_in(backend.namespace)
        workflows = await prepare(backend, read, source, submission)
        if not is_dry:
            workflows = await _create_all(backend, read, workflows)
        elif server_dry_run and not isinstance(backend, Machine):
            workflows = [await backend.create(each, dry_run=True) for each in workflows]
    if not is_dry:
        if isinstance(backend, Machine):
            tell(describe_conditions(backend, workflows))
        return await see_through(backend, workflows, how)
    for workflow in workflows:
        print_workflow(workflow, output or "yaml")
    return errors.SUCCEEDED


async def _create_all(backend: Backend, files: Files, workflows: list[Workflow]) -> list[Workflow]:
    if isinstance(backend, Machine):
        for resource in files.of_kind(Resource):
            if not isinstance(resource, Workflow):
                await backend.put(resource)
    created: list[Workflow] = []
    try:
        for workflow in workflows:
            created.append(await backend.create(workflow))
    except BaseException:
        adopt_in_background(backend, created)  # Those that exist must still run.
        for workflow in created:
            click.echo(f"workflow {workflow.metadata.name} was submitted", err=True)
        raise
    return created

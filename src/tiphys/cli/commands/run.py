"""`tiphys run`."""

import asyncio
from collections.abc import Sequence

import click

from tiphys.app.local.machine import Machine, open_machine
from tiphys.base.errors import AlreadyExists, NotFound
from tiphys.cli.backends import set_up_logging
from tiphys.cli.files import Files, files_argument, is_settings, strict_option
from tiphys.cli.following import Following, run_in_foreground
from tiphys.cli.options import local_only_options, local_options
from tiphys.cli.orphans import command_for
from tiphys.cli.render.output import output_option
from tiphys.cli.submission import (
    describe_conditions,
    prepare,
    runner_option,
    source_option,
    submit_options,
)
from tiphys.local.store.given import Bundle
from tiphys.operations.requests import SubmitOptions
from tiphys.service.options import Options
from tiphys.spec.object_names import generate_name
from tiphys.spec.problems import WARNING, Problem
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Resource, Workflow


@click.command()
@files_argument(required=False)
@source_option
@submit_options
@runner_option
@output_option()
@click.option("--log", is_flag=True, help="Print the steps' logs as they run.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@strict_option
@local_options
def run(
    files: tuple[str, ...],
    source: tuple[type[Resource], str] | None,
    submission: SubmitOptions,
    runner: str | None,
    output: str | None,
    log: bool,
    quiet: bool,
    strict: bool,
) -> int:
    """Run workflows on this machine, and wait for them to end.

    The files may also hold templates, ConfigMaps and Secrets, which only these workflows see.
    Ctrl-C stops the workflows and runs their exit handlers. A second one terminates them.
    """
    options = local_only_options()
    if not (files or source):
        raise click.UsageError("Give a file, or --from.")
    set_up_logging(options)
    read = Files(files, strict=strict)
    how = Following(output=output, log=log, quiet=quiet)

    async def start_and_drive() -> int:
        async with open_machine(options) as machine:
            machine.runner_wish = runner or machine.runner_wish
            _gather_in_one_namespace(machine, read, options)
            workflows = await prepare(machine, read, source, submission)
            await _refuse_taken_names(machine, workflows)
            given = _bundle(read)
            owned = [await _create_owned(machine, workflow, given) for workflow in workflows]
            if not quiet:
                describe_conditions(machine, workflows)
                click.echo(f"Running {', '.join(each.name for each in owned)}", err=True)
            return await run_in_foreground(machine, owned, how)

    return asyncio.run(start_and_drive())


def _gather_in_one_namespace(machine: Machine, files: Files, options: Options) -> None:
    """What shares the first workflow's namespace, or names none, goes where that workflow runs."""
    written = next((each.metadata.namespace for each in files.of_kind(Workflow)), "")
    machine.namespace = options.namespace or written or machine.namespace
    for resource in files.of_kind(Resource):
        if resource.metadata.namespace == written:
            resource.metadata.namespace = ""
    files.place_in(machine.namespace)


async def _refuse_taken_names(machine: Machine, workflows: Sequence[Workflow]) -> None:
    """Before anything is stored, so that a refusal leaves nothing half begun."""
    named = [each.metadata for each in workflows if each.metadata.name]
    if len({(each.namespace, each.name) for each in named}) < len(named):
        raise AlreadyExists("two of the workflows have the same name")
    for metadata in named:
        try:
            await machine.store.get_metadata(Workflow, metadata.namespace, metadata.name)
        except NotFound:
            continue
        raise AlreadyExists(
            f"workflow '{metadata.name}' already exists. Choose another name with --name or "
            f"--generate-name, or remove it: {command_for('delete', metadata)}"
        )


def _bundle(files: Files) -> Bundle:
    for settings in filter(is_settings, files.of_kind(ConfigMap)):
        from tiphys.spec.config.reading import read_config

        config = read_config(settings)
        if config.retention_policy or (config.persistence or {}).get("archiveTTL"):
            message = "retentionPolicy and archiveTTL delete other runs, so `run` leaves them out"
            advice = "`tiphys apply` stores the settings for every run."
            click.echo(Problem(message, WARNING, suggestion=advice).render(), err=True)
    return Bundle(each for each in files.of_kind(Resource) if not isinstance(each, Workflow))


async def _create_owned(machine: Machine, workflow: Workflow, given: Bundle) -> ObjectMeta:
    """The claim comes first, or a server that shares the home would take the workflow."""
    metadata = workflow.metadata
    metadata.name = metadata.name or generate_name(metadata.generate_name)
    if not machine.ownership.try_claim(metadata.namespace, metadata.name):
        raise AlreadyExists(f"another process is still running a workflow named '{metadata.name}'")
    return (await machine.create_checked(workflow, given)).metadata

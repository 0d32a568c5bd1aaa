"""`tiphys run`."""

from functools import partial

import click
from msgspec import Struct, structs

from tiphys.app.files.documents import Files
from tiphys.app.files.local_run import create_run, gather_in_one_namespace
from tiphys.app.files.submission import describe_conditions
from tiphys.app.local.machine import MachineBackend, open_machine
from tiphys.app.project.missing import check_needs
from tiphys.app.project.opening import ProjectChoice, prepare_in_project
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import run_command, set_up_logging
from tiphys.cli.flags.project import ask, project_options
from tiphys.cli.flags.submit import runner_option, source_option, submit_options
from tiphys.cli.following import Following, run_in_foreground
from tiphys.cli.options import local_only_options, local_options
from tiphys.cli.render.advice import command_for
from tiphys.cli.render.output import output_option, tell
from tiphys.operations.requests import SubmitOptions
from tiphys.service.options import Options
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Resource


class _Start(Struct):
    options: Options
    files: tuple[str, ...]
    source: tuple[type[Resource], str] | None
    submission: SubmitOptions
    choice: ProjectChoice
    runner: str | None
    quiet: bool
    strict: bool
    is_repeated: bool

    async def __call__(self, machine: MachineBackend) -> tuple[list[ObjectMeta], Project | None]:
        """Read the files, and create their workflows."""
        read = Files(self.files, tell, strict=self.strict)
        gather_in_one_namespace(machine, read, self.options)
        machine.runner_flag = self.runner
        workflows, project = await prepare_in_project(
            machine, read, self.source, self.submission, self.choice, ask
        )
        await check_needs(machine, read, workflows, project, is_allowed=self.choice.allows_missing)
        for metadata in (each.metadata for each in workflows):
            if self.is_repeated and metadata.name:
                metadata.name, metadata.generate_name = "", f"{metadata.name}-"
        owned = await create_run(machine, read, workflows, partial(command_for, "delete"))
        if not self.quiet:
            tell(describe_conditions(machine, workflows, project))
            tell(f"Running {', '.join(each.name for each in owned)}")
        return owned, project


@click.command()
@files_argument(required=False)
@source_option
@submit_options
@runner_option
@project_options
@click.option("--watch-files", is_flag=True, help="Run again on each save, with the cache.")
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
    choice: ProjectChoice,
    watch_files: bool,
    output: str | None,
    log: bool,
    quiet: bool,
    strict: bool,
) -> int:
    """Run workflows on this machine, and wait for them to end.

    The files may also hold templates, ConfigMaps and Secrets, which only these workflows see.
    The nearest tiphys.yaml says what stands in for the cluster.
    Ctrl-C stops the workflows and runs their exit handlers. A second one terminates them.
    """
    options = local_only_options()
    if not (files or source):
        raise click.UsageError("Give a file, or --from.")
    set_up_logging(options)
    how = Following(output=output, log=log, quiet=quiet)
    start = _Start(options, files, source, submission, choice, runner, quiet, strict, watch_files)
    if watch_files:
        from tiphys.cli.watching import run_on_each_save

        if "-" in files:
            raise click.UsageError("--watch-files cannot read standard input again.")
        start.choice = structs.replace(choice, prefers_cache=True)
        return run_command(run_on_each_save(start, options, start.choice, files, how))

    async def start_and_drive() -> int:
        async with open_machine(options) as machine:
            return await run_in_foreground(machine, (await start(machine))[0], how)

    return run_command(start_and_drive())

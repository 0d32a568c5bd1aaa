"""`tiphys run`."""

from functools import partial

import click

from tiphys.app.files.documents import Files
from tiphys.app.files.local_run import create_run, gather_in_one_namespace
from tiphys.app.files.submission import describe_conditions, prepare
from tiphys.app.local.machine import open_machine
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import run_command, set_up_logging
from tiphys.cli.following import Following, run_in_foreground
from tiphys.cli.options import local_only_options, local_options
from tiphys.cli.render.advice import command_for
from tiphys.cli.render.output import output_option, tell
from tiphys.cli.submit_flags import runner_option, source_option, submit_options
from tiphys.operations.requests import SubmitOptions
from tiphys.spec.types.kinds import Resource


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
    read = Files(files, tell, strict=strict)
    how = Following(output=output, log=log, quiet=quiet)

    async def start_and_drive() -> int:
        async with open_machine(options) as machine:
            machine.runner_wish = runner or machine.runner_wish
            gather_in_one_namespace(machine, read, options)
            workflows = await prepare(machine, read, source, submission)
            owned = await create_run(machine, read, workflows, partial(command_for, "delete"))
            if not quiet:
                tell(describe_conditions(machine, workflows))
                tell(f"Running {', '.join(each.name for each in owned)}")
            return await run_in_foreground(machine, owned, how)

    return run_command(start_and_drive())

"""`tiphys cron`."""

from collections.abc import Sequence

import click
from msgspec import structs

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.commands.authoring.lint import lint_command_for
from tiphys.cli.commands.stored.cron_backfill import backfill
from tiphys.cli.flags.submit import submit_options
from tiphys.cli.render.cron import print_cron, table_of
from tiphys.cli.render.output import output_option, print_data, tell
from tiphys.cli.stored import delete_stored, deletion_options, list_by_name
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.submit import apply_options
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import CronWorkflow, Workflow

_names = click.argument("names", nargs=-1, required=True, metavar="NAME...")


@click.group(commands=[backfill, lint_command_for("cronworkflows")])
def cron() -> None:
    """Manage CronWorkflows. On this machine, `tiphys server` runs them."""


@cron.command()
@files_argument()
@click.option("--schedule", default="", help="Override the schedules.")
@submit_options
@output_option()
@strict_option
@with_backend
async def create(
    backend: Backend,
    files: Sequence[str],
    schedule: str,
    submission: SubmitOptions,
    output: str | None,
    strict: bool,
) -> None:
    """Store new CronWorkflows."""
    for each in await _read(backend, Files(files, tell, strict=strict), submission, schedule):
        print_cron(await backend.create(each), output)
    _mention_server(backend)


@cron.command()
@files_argument()
@submit_options
@output_option()
@strict_option
@with_backend
async def update(
    backend: Backend,
    files: Sequence[str],
    submission: SubmitOptions,
    output: str | None,
    strict: bool,
) -> None:
    """Replace stored CronWorkflows."""
    for each in await _read(backend, Files(files, tell, strict=strict), submission):
        print_cron(await backend.update(each), output)


@cron.command()
@_names
@output_option()
@with_backend
async def get(backend: Backend, names: Sequence[str], output: str | None) -> None:
    """Show CronWorkflows."""
    for name in names:
        print_cron(await backend.get(CronWorkflow, backend.namespace, name), output)


@cron.command("list")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", help="Select by labels, as in a=b,c!=d.")
@output_option()
@with_backend
async def list_crons(
    backend: Backend, all_namespaces: bool, selector: str, output: str | None
) -> None:
    """List CronWorkflows."""
    found = await list_by_name(backend, CronWorkflow, all_namespaces, selector)
    if not print_data(found, output):
        click.echo(table_of(found, with_namespace=all_namespaces))
        if found:
            _mention_server(backend)


@cron.command()
@deletion_options
@with_backend
async def delete(backend: Backend, names: Sequence[str], everything: bool) -> None:
    """Delete CronWorkflows, and the workflows that they started."""
    await delete_stored(backend, CronWorkflow, "CronWorkflows", names, everything)


@cron.command()
@_names
@with_backend
async def suspend(backend: Backend, names: Sequence[str]) -> None:
    """Start no more runs. Those that have started go on."""
    for name in names:
        await backend.set_cron_suspended(backend.namespace, name, True)
        click.echo(f"CronWorkflow '{name}' suspended")


@cron.command()
@_names
@with_backend
async def resume(backend: Backend, names: Sequence[str]) -> None:
    """Start runs on the schedule again."""
    for name in names:
        await backend.set_cron_suspended(backend.namespace, name, False)
        click.echo(f"CronWorkflow '{name}' resumed")
    _mention_server(backend)


async def _read(
    backend: Backend, files: Files, submission: SubmitOptions, schedule: str = ""
) -> list[CronWorkflow]:
    files.leave_out(lambda each: not isinstance(each, CronWorkflow), "it is no CronWorkflow")
    if not (found := files.of_kind(CronWorkflow)):
        raise files.refuse(f"found no CronWorkflow in {files.names}")
    for each in found:
        stand_in = Workflow(metadata=each.metadata, spec=each.spec.workflow_spec)
        apply_options(stand_in, submission)
        schedules = [schedule] if schedule else each.spec.schedules
        each.spec = structs.replace(each.spec, workflow_spec=stand_in.spec, schedules=schedules)
    files.place_in(backend.namespace)
    await files.check(backend)
    return found


def _mention_server(backend: Backend) -> None:
    if isinstance(backend, MachineBackend) and not backend.ownership.is_served():
        click.echo(
            "Schedules run only while `tiphys server` does, and it is not running.", err=True
        )

"""`tiphys cron`."""

import time
from collections.abc import Iterator, Sequence

import click
from msgspec import structs

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import Machine
from tiphys.cli.arguments import files_argument, strict_option
from tiphys.cli.backends import with_backend
from tiphys.cli.commands.cron_backfill import backfill
from tiphys.cli.commands.lint import lint_command_for
from tiphys.cli.render import text
from tiphys.cli.render.output import output_option, print_data, tell
from tiphys.cli.submit_flags import submit_options
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.submit import apply_options
from tiphys.service.backend import Backend, Query, list_all
from tiphys.spec.schedule import InvalidSchedule, timetable_of
from tiphys.spec.times import to_timestamp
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
        _print_cron(await backend.create(each), output)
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
        _print_cron(await backend.update(each), output)


@cron.command()
@_names
@output_option()
@with_backend
async def get(backend: Backend, names: Sequence[str], output: str | None) -> None:
    """Show CronWorkflows."""
    for name in names:
        _print_cron(await backend.get(CronWorkflow, backend.namespace, name), output)


@cron.command("list")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", help="Select by labels, as in a=b,c!=d.")
@output_option()
@with_backend
async def list_crons(
    backend: Backend, all_namespaces: bool, selector: str, output: str | None
) -> None:
    """List CronWorkflows."""
    query = Query(namespace=None if all_namespaces else backend.namespace, selector=selector)
    found = [each async for each in list_all(backend, CronWorkflow, query)]
    found.sort(key=lambda each: (each.metadata.namespace, each.metadata.name))
    if not print_data(found, output):
        headings = ["NAMESPACE", "NAME", "AGE", "LAST RUN", "NEXT RUN"]
        rows = [[*headings, "SCHEDULES", "TIMEZONE", "SUSPENDED"], *map(_row, found)]
        click.echo(text.table(row if all_namespaces else row[1:] for row in rows))
        if found:
            _mention_server(backend)


@cron.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Delete them all.")
@with_backend
async def delete(backend: Backend, names: Sequence[str], everything: bool) -> None:
    """Delete CronWorkflows, and the workflows that they started."""
    if bool(names) == everything:
        raise click.UsageError("Either name CronWorkflows or give --all.")
    if everything:
        stored = list_all(backend, CronWorkflow, Query(namespace=backend.namespace))
        names = [each.metadata.name async for each in stored]
    for name in names:
        await backend.delete(CronWorkflow, backend.namespace, name)
        click.echo(f"CronWorkflow '{name}' deleted")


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
    if isinstance(backend, Machine) and not backend.ownership.is_served():
        click.echo(
            "Schedules run only while `tiphys server` does, and it is not running.", err=True
        )


def _next_run(each: CronWorkflow) -> int | None:
    if each.spec.suspend or each.status.phase == "Stopped":
        return None
    try:
        return timetable_of(each).next_after(time.time())
    except InvalidSchedule:
        return None


def _row(each: CronWorkflow) -> list[str]:
    metadata, last, coming = each.metadata, each.status.last_scheduled_time, _next_run(each)
    return [
        metadata.namespace,
        metadata.name,
        text.short_duration(text.elapsed(metadata.creation_timestamp)),
        text.short_duration(text.elapsed(last)) if last else "N/A",
        text.short_duration(max(0, coming - time.time())) if coming else "N/A",
        ",".join(each.spec.schedules),
        each.spec.timezone,
        str(each.spec.suspend).lower(),
    ]


def _print_cron(each: CronWorkflow, output: str | None) -> None:
    if not print_data(each, output):
        for label, value in _details(each):
            click.echo(text.printable(f"{label + ':':<30} {value}").rstrip())


def _details(each: CronWorkflow) -> Iterator[tuple[str, object]]:
    spec, status, coming = each.spec, each.status, _next_run(each)
    last = status.last_scheduled_time
    details = {
        "Name": each.metadata.name,
        "Namespace": each.metadata.namespace,
        "Created": text.moment(each.metadata.creation_timestamp),
        "Schedules": ",".join(spec.schedules),
        "Suspended": str(spec.suspend).lower(),
        "Timezone": spec.timezone,
        "StartingDeadlineSeconds": spec.starting_deadline_seconds,
        "ConcurrencyPolicy": spec.concurrency_policy,
        "Phase": status.phase,
        "LastScheduledTime": last and text.moment(last),
        "NextScheduledTime": coming and text.moment(to_timestamp(coming)),
        "Runs": last and f"{status.succeeded} succeeded, {status.failed} failed",
        "Active Workflows": ", ".join(str(run.get("name")) for run in status.active),
    }
    yield from ((label, value) for label, value in details.items() if value not in (None, ""))
    if status.conditions:
        yield "Conditions", ""
        yield from ((f"  {found.type}", found.message) for found in status.conditions)
    if parameters := [p for p in spec.workflow_spec.arguments.parameters if p.value is not None]:
        yield "Workflow Parameters", ""
        yield from ((f"  {parameter.name}", parameter.value) for parameter in parameters)

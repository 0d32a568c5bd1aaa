"""`tiphys cron backfill`."""

import itertools
import secrets
import time
from datetime import datetime, tzinfo

import click
from msgspec import structs

from tiphys.app.local.orphans import adopt_in_background
from tiphys.base.errors import AlreadyExists
from tiphys.cli.backends import with_backend
from tiphys.cli.following import Following, following_options, show_started
from tiphys.expressions.dates.parsing import parse_time
from tiphys.expressions.dates.zones import load_zone
from tiphys.expressions.errors import ExpressionError
from tiphys.operations.backfill import backfill_runs
from tiphys.operations.requests import Refused
from tiphys.service.backend import Backend
from tiphys.spec.schedule import InvalidSchedule, parse_timezone, timetable_of
from tiphys.spec.types.kinds import CronWorkflow, Workflow

_RFC_1123 = "Mon, 02 Jan 2006 15:04:05 MST"


@click.command()
@click.argument("cron_name", metavar="NAME")
@click.option("--start", required=True, help="Run the ticks after this time.")
@click.option("--end", help="Run the ticks until and at this time. [default: now]")
@click.option("--format", "layout", help="Go's layout for both. [default: RFC 3339 or RFC 1123]")
@click.option(
    "--name", default="", help="Name the backfill. Repeating one adds only what is missing."
)
@click.option("--parallel", is_flag=True, help="Run them all at once, not one after another.")
@click.option(
    "--argname", default="cronScheduleTime", show_default=True, help="The parameter for the time."
)
@click.option(
    "--maxworkflowcount",
    "most",
    type=click.IntRange(1, 1_000_000),
    default=1000,
    show_default=True,
    help="Refuse a period with more ticks.",
)
@following_options
@with_backend
async def backfill(
    backend: Backend,
    cron_name: str,
    start: str,
    end: str | None,
    layout: str | None,
    name: str,
    parallel: bool,
    argname: str,
    most: int,
    output: str | None,
    **flags: bool,
) -> int:
    """Run a CronWorkflow once for each tick of a period."""
    cron = await backend.get(CronWorkflow, backend.namespace, cron_name)
    try:
        timetable, zone = timetable_of(cron), parse_timezone(cron.spec.timezone)
    except InvalidSchedule as error:
        raise Refused(f"the schedule of {cron_name} is malformed: {error}") from None
    after = _read_time("--start", start, layout, zone)
    until = _read_time("--end", end, layout, zone) if end else time.time()
    if until < after:
        raise click.UsageError("--start must come before --end.")
    ticks = list(itertools.islice(timetable.between(after, until), most + 1))
    if len(ticks) > most:
        raise Refused(
            f"the period has more than {most} ticks. Raise --maxworkflowcount to allow it."
        )

    name = name or secrets.token_hex(3)
    click.echo(f"Backfill '{name}' of {cron_name} has {len(ticks)} ticks", err=True)
    created: list[Workflow] = []
    try:
        for workflow in backfill_runs(cron, name, ticks, argname, parallel=parallel):
            try:
                created.append(await backend.create(workflow))
            except AlreadyExists:
                click.echo(f"workflow {workflow.metadata.name} exists already", err=True)
    except BaseException:
        adopt_in_background(backend, created)
        raise
    how = Following(output=output or "name", detach=True, wait=flags["wait"])
    how = structs.replace(how, watch=flags["watch"], log=flags["log"])
    return await show_started(backend, created, how)


def _read_time(option: str, text: str, layout: str | None, zone: tzinfo | None) -> float:
    """A time that names no zone is in the CronWorkflow's."""
    try:
        if layout is None and text[:1].isdigit():
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
        else:
            seconds = parse_time(layout or _RFC_1123, text, load_zone(str(zone or "Local"))).unix
    except (ValueError, OverflowError, ExpressionError) as error:
        raise click.BadParameter(f"{error}", param_hint=option) from None
    if not 0 <= seconds < 10**10:
        raise click.BadParameter("it must be between 1970 and 2286", param_hint=option)
    return seconds

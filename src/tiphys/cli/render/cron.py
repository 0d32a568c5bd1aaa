"""CronWorkflows for a person to read."""

import time
from collections.abc import Iterator, Sequence

import click

from tiphys.cli.render import text
from tiphys.cli.render.output import print_data
from tiphys.spec.schedule import InvalidSchedule, timetable_of
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import CronWorkflow


def table_of(found: Sequence[CronWorkflow], *, with_namespace: bool) -> str:
    headings = ["NAMESPACE", "NAME", "AGE", "LAST RUN", "NEXT RUN"]
    rows = [[*headings, "SCHEDULES", "TIMEZONE", "SUSPENDED"], *map(_row, found)]
    return text.table(row if with_namespace else row[1:] for row in rows)


def print_cron(each: CronWorkflow, output: str | None) -> None:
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

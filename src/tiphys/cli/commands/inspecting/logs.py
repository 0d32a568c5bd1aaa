"""`tiphys logs`."""

import sys
import time

import click

from tiphys.app.local.machine import MachineBackend
from tiphys.cli.arguments import complete_workflow, duration, timestamp
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import try_option, with_try
from tiphys.cli.render.advice import mention_if_orphaned
from tiphys.cli.render.logs import print_logs
from tiphys.service.backend import Backend, LogOptions


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("pod", required=False, default="")
@click.option("-c", "--container", default="main", show_default=True, help="Which container.")
@click.option("-f", "--follow", is_flag=True, help="Go on until the workflow ends.")
@click.option("--tail", type=int, default=-1, help="Only the last lines of each pod.")
@click.option("--since", type=duration, help="Only lines newer than this, such as 5m.")
@click.option("--since-time", type=timestamp, help="Only lines after this RFC 3339 time.")
@click.option("--grep", default="", metavar="REGEX", help="Only lines that match.")
@click.option("-l", "--selector", default="", help="Only pods with these labels.")
@click.option("--timestamps", is_flag=True, help="Show when each line was written.")
@click.option("--no-color", is_flag=True, help="Use no colours.")
@click.option("-p", "--previous", is_flag=True, help="What a sidecar wrote before it restarted.")
@try_option
@with_backend
async def logs(
    backend: Backend,
    name: str,
    pod: str,
    container: str,
    follow: bool,
    tail: int,
    since: float | None,
    since_time: float | None,
    grep: str,
    selector: str,
    timestamps: bool,
    no_color: bool,
    previous: bool,
    try_number: int | None,
) -> None:
    """Print what a workflow's steps wrote. POD is a pod's name, a node's ID or a step's name."""
    if since is not None and since_time is not None:
        raise click.UsageError("--since and --since-time cannot be given together.")
    name = with_try(name, try_number)
    options = LogOptions(
        pod=pod,
        container=container,
        follow=follow,
        previous=previous,
        tail=None if tail < 0 else tail,
        since=since_time if since is None else time.time() - since,
        grep=grep,
        selector=selector,
    )
    if follow and isinstance(backend, MachineBackend):
        mention_if_orphaned(backend, await backend.get_try(backend.namespace, name))
    await print_logs(
        backend, backend.namespace, name, options, sys.stdout, plain=no_color, timed=timestamps
    )

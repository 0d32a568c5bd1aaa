"""`tiphys migrate`."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from typing import Any

import click

from tiphys.app.cluster import open_client
from tiphys.base.errors import BadUsage
from tiphys.cli import errors
from tiphys.cli.arguments import duration, stacked
from tiphys.cli.backends import run_command
from tiphys.cli.options import cluster_only_options, cluster_options
from tiphys.cli.own_programs import OUR_PROGRAMS
from tiphys.cli.render.output import print_manifests, tell
from tiphys.cli.render.plan import describe_plan
from tiphys.cli.render.problems import FORMATS, print_problems
from tiphys.kube.client.client import KubeClient
from tiphys.migration.carrying_out import carry_out, changes_due
from tiphys.migration.checks.everything import Check
from tiphys.migration.plan import Planner, Stage
from tiphys.migration.sides import Sides, find_sides

_image_option = click.option(
    "--image", default="", help="The Tiphys image. Leave it out if Tiphys is installed."
)
_plan_options: Callable[[Any], Any] = stacked(
    click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing."),
    click.option(
        "--manifests/--no-manifests",
        default=None,
        help="Print the changes, and make none. [default: if a GitOps tool owns the Deployments]",
    ),
    click.option(
        "--timeout",
        type=duration,
        metavar="DURATION",
        help="How long to wait for each stage. [default: 30m, and for running steps no limit]",
    ),
    cluster_options,
)


@click.group()
def migrate() -> None:
    """Switch a live cluster from Argo's controller to Tiphys, or back."""


@migrate.command()
@_image_option
@click.option(
    "-o", "--output", type=click.Choice(FORMATS), default="pretty", help="The form of the report."
)
@cluster_options
def check(image: str, output: str) -> int:
    """Report what would differ or be refused after a switch. It changes nothing.

    It reads Argo's flags, variables and settings, and every template, CronWorkflow and unfinished
    workflow. It tries rights and policies with dry runs. The exit status is 0 only if the switch is
    safe.
    """

    async def run(client: KubeClient, sides: Sides) -> int:
        checked = await _check(client, sides, image, output)
        return errors.SUCCEEDED if checked.is_safe else errors.FAILED

    return _on_cluster(run)


@migrate.command()
@_image_option
@click.option("--force", is_flag=True, help="Switch even if the check finds errors.")
@_plan_options
def switch(image: str, force: bool, **how: Any) -> int:
    """Install Tiphys as Argo is set up, and have it take over the running workflows.

    It runs `tiphys migrate check` first. It deletes nothing of Argo's, and may be interrupted and
    run again.
    """

    async def run(client: KubeClient, sides: Sides) -> int:
        if not (image or sides.tiphys):
            raise BadUsage("Tiphys is not installed there yet, so give its image with --image.")
        checked = await _check(client, sides, image, "pretty", to_stderr=True)
        if not checked.stages or not (force or checked.is_safe):
            tell("Nothing was changed. Mend the errors, or pass over them with --force.")
            return errors.FAILED
        return await _follow(client, sides, checked.stages, "Tiphys runs the workflows.", **how)

    return _on_cluster(run)


@migrate.command()
@_plan_options
def back(**how: Any) -> int:
    """Give the running workflows back to Argo's controller.

    Argo runs new steps at once. Tiphys stays until its own pods have ended, and is then scaled to
    0. The command may be interrupted and run again.
    """

    async def run(client: KubeClient, sides: Sides) -> int:
        stages = await Planner(client, sides).back()
        return await _follow(client, sides, stages, "Argo runs the workflows.", **how)

    return _on_cluster(run)


def _on_cluster(command: Callable[[KubeClient, Sides], Awaitable[int]]) -> int:
    options = cluster_only_options()

    async def run() -> int:
        async with open_client(options) as client:
            sides = await find_sides(client, options.namespace, options.instance_id)
            tell(f"Argo's controller is {sides.argo['controller'].deployment}.")
            return await command(client, sides)

    return run_command(run())


async def _check(
    client: KubeClient, sides: Sides, image: str, output: str, *, to_stderr: bool = False
) -> Check:
    if image and not sides.is_ours_to_install:
        tell("Tiphys is installed there by other means and stays as it is, so --image is not used.")
        image = ""
    checked = Check(client, sides, OUR_PROGRAMS, image)
    await checked.run()
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        print_problems(checked.problems, output, checked.checked, color=None)
    return checked


async def _follow(
    client: KubeClient,
    sides: Sides,
    stages: list[Stage],
    outcome: str,
    *,
    dry_run: bool,
    manifests: bool | None,
    timeout: float | None,
) -> int:
    if manifests or (manifests is None and sides.gitops_tool):
        await _print_changes(stages, sides.gitops_tool)
        return errors.SUCCEEDED
    click.echo(describe_plan(stages))
    if dry_run:
        click.echo("This was a dry run, so nothing was changed.")
        return errors.SUCCEEDED
    await carry_out(client, stages, timeout, click.echo)
    click.echo(outcome)
    return errors.SUCCEEDED


async def _print_changes(stages: list[Stage], tool: str) -> None:
    owner = f"{tool} owns the Deployments, so nothing" if tool else "Nothing"
    tell(f"{owner} was changed. Apply these manifests, stage by stage.")
    due, awaited = await changes_due(stages)
    for heading, changes in due.items():
        print_manifests([each.manifest() for each in changes], heading)
    if awaited:
        tell(f"Then run this command again for the rest, which waits for {awaited}.")

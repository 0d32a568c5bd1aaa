"""`tiphys migrate`."""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from typing import Any
from unittest import mock

import click

from tiphys.app.cluster import open_client
from tiphys.base.errors import BadUsage, TiphysError
from tiphys.cli import errors
from tiphys.cli.arguments import duration, stacked
from tiphys.cli.backends import run_command
from tiphys.cli.commands.services import controller, server
from tiphys.cli.options import cluster_only_options, cluster_options
from tiphys.cli.render.output import print_manifests, tell
from tiphys.cli.render.plan import describe_plan
from tiphys.cli.render.problems import FORMATS, print_problems
from tiphys.installation.applying import wait_until_done
from tiphys.installation.programs import Role
from tiphys.kube.client.client import KubeClient
from tiphys.migration.checks.everything import Check, OurPrograms
from tiphys.migration.plan import Planner, Stage
from tiphys.migration.sides import Sides, find_sides

_USUAL_TIMEOUT_SECONDS = 1800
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
        return (
            errors.SUCCEEDED
            if _is_safe(await _check(client, sides, image, output))
            else errors.FAILED
        )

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
        if not checked.stages or not (force or _is_safe(checked)):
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
    without_effect: dict[Role, Any] = {
        "controller": controller.WITHOUT_EFFECT,
        "server": server.WITHOUT_EFFECT,
    }
    checked = Check(client, sides, OurPrograms(_refusal, without_effect), image)
    await checked.run()
    with redirect_stdout(sys.stderr if to_stderr else sys.stdout):
        print_problems(checked.problems, output, checked.checked, color=None)
    return checked


def _is_safe(checked: Check) -> bool:
    return not any(problem.is_error for problem in checked.problems)


def _refusal(role: Role, arguments: list[str], variables: dict[str, str]) -> str:
    """The program's own code reads them, as it does when it starts."""
    module: Any = {"controller": controller, "server": server}[role]
    try:
        with (
            mock.patch.dict(os.environ, variables, clear=True),
            getattr(module, role).make_context(role, arguments) as context,
        ):
            module.read_settings(context.params)
    except click.UsageError as error:
        return error.format_message()
    except TiphysError as error:
        return str(error)
    return ""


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
    for number, stage in enumerate(stages, start=1):
        click.echo(f"Stage {number} of {len(stages)}: {stage.title}")
        for change in stage.changes:
            await change.make(client)
        limit = timeout or (None if stage.waits_for_steps else _USUAL_TIMEOUT_SECONDS)
        await wait_until_done(stage.waiting_for, limit, lambda line: click.echo(f"  {line}"))
    click.echo(outcome)
    return errors.SUCCEEDED


async def _print_changes(stages: list[Stage], tool: str) -> None:
    """What must wait for running steps is held back, lest it be applied with the rest."""
    owner = f"{tool} owns the Deployments, so nothing" if tool else "Nothing"
    tell(f"{owner} was changed. Apply these manifests, stage by stage.")
    for number, stage in enumerate(stages, start=1):
        if stage.changes:
            heading = f"Stage {number} of {len(stages)}: {stage.title}"
            print_manifests([each.manifest() for each in stage.changes], heading)
        if stage.waits_for_steps and (what := await stage.waiting_for()):
            tell(f"Then run this command again for the rest, which waits for {what}.")
            return

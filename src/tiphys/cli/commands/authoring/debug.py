"""`tiphys debug`."""

import shlex

import click

from tiphys.app.debug.copy import open_shell_in_copy
from tiphys.app.debug.step import choose_node, step_to_debug
from tiphys.app.local.machine import MachineBackend
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.submit import runner_option
from tiphys.cli.options import current_options
from tiphys.cli.render.output import tell
from tiphys.cli.render.text import printable
from tiphys.local.detection import describe_runner
from tiphys.local.home import find_home
from tiphys.operations.written import path_of
from tiphys.pods.build import SCRIPT_FILE
from tiphys.ports.runner import Step
from tiphys.service.backend import Backend
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.template import containers_of_set


class _DebugCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would take the first word after `--` for the step."""
        words = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        if words and words == [ctx.params["node"], *(ctx.params["command"] or ())]:
            ctx.params.update(node="", command=tuple(words))
        return rest


@click.command(cls=_DebugCommand)
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("node", default="", metavar="[STEP]")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
@runner_option
@click.option("--secrets", is_flag=True, help="Copy the Secrets that it uses from the cluster.")
@with_backend
async def debug(
    backend: Backend,
    name: str,
    node: str,
    command: tuple[str, ...],
    runner: str | None,
    secrets: bool,
) -> int:
    """Bring a step to this machine with its inputs, and open a shell in it.

    Without STEP it is the one that failed the workflow, or else its only step. With COMMAND, that
    runs in place of the shell. The exit status is the shell's. The workflow's record does not
    change.
    """
    workflow = await backend.get(Workflow, backend.namespace, name)
    chosen = choose_node(workflow, node)
    step = await step_to_debug(backend, workflow, chosen, runner)
    _introduce(path_of(workflow, chosen), step)
    if isinstance(backend, MachineBackend):
        return await backend.runner.open_shell(step, command)
    home = find_home(current_options().home)
    return await open_shell_in_copy(
        backend,
        step,
        command,
        lambda note: tell(printable(note)),
        own_home=home,
        takes_secrets=secrets,
    )


def _introduce(name: str, step: Step) -> None:
    template, runner = step.template, step.workflow.annotations[keys.RUNNER]
    members = containers_of_set(template)
    main = next((each for each in members if each.get("name") == "main"), None)
    container = template.container or template.script or main or members[0]
    words = [*(container.get("command") or ()), *(container.get("args") or ())]
    words += [SCRIPT_FILE] if container.get("source") else []
    lines = [f"Step {name}, image {container.get('image')}. {describe_runner(runner)}"]
    lines += [f"  {each.name} = {(each.value or '')[:200]}" for each in template.inputs.parameters]
    lines += [f"  {each.name} is at {each.path}" for each in template.inputs.artifacts if each.path]
    lines += [f"Its command: {shlex.join(words)[:2000]}"] if words else []
    click.echo("\n".join(map(printable, lines)), err=True)

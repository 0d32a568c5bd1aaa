"""How a workflow ended: its summary, and for a failure the cause and the way to go on."""

import sys
from collections.abc import Callable

import click

from tiphys.cli.render import text
from tiphys.cli.render.advice import command_for
from tiphys.cli.render.workflow import Style, print_workflow
from tiphys.service.backend import Backend
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, Phase

_FOLD_AT = 12
_CAUSES_SHOWN = 3


async def print_outcome(
    backend: Backend,
    started: ObjectMeta,
    ended: Workflow | None,
    output: str | None,
    shown: Callable[[Node], bool] | None = None,
) -> None:
    if ended is None:
        click.echo(f"{started.name} was deleted before it ended.", err=True)
        return
    style = Style(colour=text.wants_colour(sys.stdout), shown=shown, fold_at=_FOLD_AT)
    print_workflow(ended, output, style)
    sys.stdout.flush()
    if ended.status.phase == Phase.SUCCEEDED:
        if sys.stderr.isatty() and output is None:
            click.echo(f"\nTo see what it wrote: {command_for('logs', started)}", err=True)
        return
    lines = await _causes(backend, ended)
    verdict = f"{started.name} {ended.status.phase}: {ended.status.message}".removesuffix(": ")
    lines += ["", text.printable(verdict), f"To try again: {command_for('retry', started)}"]
    click.echo("\n".join(lines), err=True)


async def _causes(backend: Backend, workflow: Workflow) -> list[str]:
    """The first few that `tiphys why` gives. The verdict says what is the workflow's own."""
    from tiphys.explain.wording import body_of, heading_of
    from tiphys.service.why import explain_stored

    causes = [cause for cause in (await explain_stored(backend, workflow)).causes if cause.node_id]
    colour, lines = "red" if text.wants_colour(sys.stderr) else "", []
    for cause in causes[:_CAUSES_SHOWN]:
        lines += ["", text.coloured(heading_of(cause), colour), *body_of(cause)]
    if len(causes) > _CAUSES_SHOWN:
        lines += ["", f"For the other causes: {command_for('why', workflow.metadata)}"]
    return lines

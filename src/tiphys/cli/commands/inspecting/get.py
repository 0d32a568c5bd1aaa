"""`tiphys get`."""

import gc
import sys

import click

from tiphys.app.local.housekeeping import catch_up
from tiphys.cli.arguments import node_filter, node_filter_options, workflow_names
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render import text
from tiphys.cli.render.advice import mention_if_orphaned
from tiphys.cli.render.output import output_option
from tiphys.cli.render.workflow import Style, print_workflow
from tiphys.service.backend import Backend


@click.command()
@workflow_names(required=True)
@output_option("short")
@node_filter_options
@click.option("--fold", is_flag=True, help="Show a few steps of each loop, and count the rest.")
@click.option("--no-color", is_flag=True, help="Use no colours.")
@click.option("--no-utf8", is_flag=True, help="Use only ASCII.")
@try_option
@with_backend
async def get(
    backend: Backend,
    names: tuple[str, ...],
    output: str | None,
    status: str,
    node_field_selector: str,
    fold: bool,
    no_color: bool,
    no_utf8: bool,
    try_number: int | None,
) -> None:
    """Show workflows and their steps. The name @latest means the newest, and NAME@1 a first try."""
    style = Style(
        colour=text.wants_colour(sys.stdout) and not no_color,
        utf8=not no_utf8,
        shown=node_filter(status, node_field_selector),
        fold_at=10 if fold else 0,
    )
    await catch_up(backend)
    gc.disable()  # Looking for cycles among 100,000 nodes would take a sixth of the time.
    for name in names:
        workflow = await read_try(backend, name, try_number)
        print_workflow(workflow, output, style)
        if output in (None, "wide", "short"):
            mention_if_orphaned(backend, workflow)

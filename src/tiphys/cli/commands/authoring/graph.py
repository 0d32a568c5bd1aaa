"""`tiphys graph`: draw a workflow without running it."""

from collections.abc import Sequence

import click

from tiphys.app.files.drawing import outline_of
from tiphys.cli.options import current_options, shared_options
from tiphys.cli.render.output import tell
from tiphys.graph.outline import DEEPEST
from tiphys.graph.svg import as_svg
from tiphys.graph.text import as_dot, as_mermaid

_WRITERS = {"mermaid": as_mermaid, "dot": as_dot, "svg": as_svg}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option(
    "-o",
    "--output",
    "--format",
    type=click.Choice(list(_WRITERS)),
    default="mermaid",
    show_default=True,
    help="The form of the picture.",
)
@click.option("--name", help="Which object to draw, if the files hold several.")
@click.option("--entrypoint", metavar="TEMPLATE", help="Start from this template.")
@click.option(
    "--depth",
    type=click.IntRange(1, DEEPEST),
    default=DEEPEST,
    help="How many levels of nested steps and DAGs to open.",
)
@click.option("--sideways", is_flag=True, help="Draw from left to right.")
@click.option("--offline", is_flag=True, help="Look for referenced templates only in the files.")
@shared_options
def graph(
    paths: Sequence[str],
    output: str,
    name: str | None,
    entrypoint: str | None,
    depth: int,
    sideways: bool,
    offline: bool,
) -> None:
    """Print the graph of a workflow, a template or a cron workflow. Nothing runs.

    A call to a stored template that cannot be found is drawn as one box.
    """
    root = outline_of(paths, name, entrypoint, depth, current_options(), tell, offline=offline)
    # SVG says that it is UTF-8, and Graphviz supposes so, whatever the terminal's encoding.
    click.echo(_WRITERS[output](root, is_sideways=sideways).encode(), nl=False)

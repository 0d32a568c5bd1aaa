"""`tiphys report`."""

import sys
import time
from pathlib import Path

import click

from tiphys.base.errors import PortError
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render.output import print_json, tell, write_bytes
from tiphys.cli.render.report import describe_report
from tiphys.cli.render.report_page import report_page
from tiphys.cli.render.text import printable
from tiphys.results.report import Report, report_on
from tiphys.service.backend import Backend
from tiphys.spec.project.types import OUTPUTS_FOLDER


@click.command()
@click.argument("names", nargs=-1, metavar="WORKFLOW...", shell_complete=complete_workflow)
@click.option(
    "--html",
    is_flag=False,
    flag_value="",
    default=None,
    metavar="[FILE.html]",
    help="Write one web page that needs nothing else, to that file. Without one, it goes to "
    f"standard output, or to {OUTPUTS_FOLDER}/WORKFLOW.html if that is a terminal.",
)
@click.option("-o", "--output", type=click.Choice(["json"]), help="The form of the output.")
@click.option("--all", "shows_all", is_flag=True, help="Show every step of a large workflow.")
@try_option
@with_backend
async def report(
    backend: Backend,
    names: tuple[str, ...],
    html: str | None,
    output: str | None,
    shows_all: bool,
    try_number: int | None,
) -> None:
    """Show each step's time, CPU and memory beside its requests, and the critical path."""
    if html and not (html == "-" or "/" in html or html.lower().endswith((".html", ".htm"))):
        names, html = (html, *names), ""  # As in `report --html NAME`.
    if not names:
        raise click.UsageError("Name a workflow.")
    if html is not None and output:
        raise click.UsageError("Give only one of --html and --output.")
    workflows = [await read_try(backend, name, try_number) for name in names]
    reports = [report_on(workflow, time.time()) for workflow in workflows]
    if html is not None:
        _write_page(reports, html)
    elif output:
        for each in reports:
            print_json(each)
    else:
        click.echo("\n\n".join(describe_report(each, shows_all=shows_all) for each in reports))


def _write_page(reports: list[Report], chosen: str) -> None:
    page = report_page(reports).encode(errors="replace")
    if chosen == "-" or not (chosen or sys.stdout.isatty()):
        write_bytes(page)
        return
    path = Path(chosen or f"{OUTPUTS_FOLDER}/{reports[0].run.name}.html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page)
    except OSError as error:
        raise PortError(f"cannot write {path}: {error.strerror}") from error
    tell(f'Created "{printable(str(path))}"')

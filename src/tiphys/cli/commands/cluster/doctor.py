"""`tiphys doctor`."""

import click

from tiphys.app.doctor import diagnose
from tiphys.cli import errors
from tiphys.cli.arguments import duration
from tiphys.cli.backends import run_command, set_up_logging
from tiphys.cli.options import current_options, shared_options
from tiphys.cli.render.text import printable

_COLORS = {"ok": "green", "note": None, "warning": "yellow", "error": "red"}


@click.command()
@click.option(
    "--image", default="", help="An image with `sh`, for the steps. [default: Tiphys's, or busybox]"
)
@click.option(
    "--timeout", type=duration, default="3m", metavar="DURATION", help="How long the run may take."
)
@shared_options
def doctor(image: str, timeout: float) -> int:
    """Check this machine's runners, or with --kube an installation, and run a small workflow.

    The workflow hands an artifact from one step to the next, and is then deleted. The exit status
    is 1 if anything is wrong.
    """
    options = current_options()
    set_up_logging(options)

    async def run() -> int:
        status: int = errors.SUCCEEDED
        async for finding in diagnose(options, image, timeout):
            verdict = click.style(finding.verdict.ljust(8), fg=_COLORS[finding.verdict])
            click.echo(f"{verdict} {printable(finding.text)}")
            if finding.verdict == "error":
                status = errors.FAILED
        return status

    return run_command(run())

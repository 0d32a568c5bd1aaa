"""`tiphys version` and `tiphys completion`."""

import asyncio
import platform
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

from tiphys import __version__
from tiphys.base.errors import PortError
from tiphys.cli.options import current_options

ARGO_VERSION = "4.1"


@click.command()
@click.option("--short", is_flag=True, help="Print only the version.")
def version(short: bool) -> None:
    """Print the version."""
    click.echo(f"tiphys: {__version__}")
    if not short:
        click.echo(f"  ArgoCompatibility: {ARGO_VERSION}")
        click.echo(f"  PythonVersion: {platform.python_version()}")
        click.echo(f"  Platform: {platform.system().lower()}/{platform.machine()}")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a completion script for a shell.

    \b
    bash:  source <(tiphys completion bash)
    zsh:   source <(tiphys completion zsh)
    fish:  tiphys completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "tiphys", "_TIPHYS_COMPLETE").source())


def workflows_starting(context: click.Context, start: str) -> list[str]:
    """Names to complete. Only the home is asked, so that pressing Tab never waits for a network."""
    from tiphys.app.local.machine import open_machine
    from tiphys.service.backend import LATEST, Query
    from tiphys.spec.types.kinds import Workflow

    names = [LATEST] if LATEST.startswith(start) else []

    async def read() -> None:
        if (options := current_options()).is_local:
            async with open_machine(options) as machine:
                query = Query(namespace=machine.namespace, name_prefix=start)
                page = await machine.list_page(Workflow, query)
                names.extend(each.metadata.name for each in page.items)

    with context.scope(cleanup=False), suppress(PortError, click.UsageError):
        asyncio.run(read())
    return names

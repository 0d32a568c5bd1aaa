"""`tiphys version` and `tiphys completion`."""

import platform

import click
from click.shell_completion import get_completion_class

from tiphys import __version__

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

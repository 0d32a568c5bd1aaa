"""`tiphys executor-plugin`: package a plugin for a cluster."""

from pathlib import Path

import click

from tiphys.app.files.plugin_folder import plugin_files
from tiphys.cli.options import shared_options


@click.group("executor-plugin")
def executor_plugin() -> None:
    """Package executor plugins."""


@executor_plugin.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@shared_options
def build(folder: Path) -> None:
    """Write the ConfigMap that installs the plugin in FOLDER, and a README.md, beside its source.

    The folder holds `plugin.yaml`. If it also holds a file such as `server.py`, that text becomes
    the container's argument.
    """
    for path, text in plugin_files(folder).items():
        path.write_text(text, encoding="utf-8")
        click.echo(f"{path} created")

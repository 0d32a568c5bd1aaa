"""`tiphys convert`: rewrite Argo 3's manifests for Argo 4."""

from collections.abc import Sequence

import click
import msgspec

from tiphys.cli.arguments import files_argument
from tiphys.cli.options import shared_options
from tiphys.cli.render.output import tell, write_bytes
from tiphys.cli.render.text import printable_lines
from tiphys.spec.problems import InvalidInput
from tiphys.spec.yaml.converting import convert_paths
from tiphys.spec.yaml.writing import to_yaml


@click.command()
@files_argument()
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json"]),
    default="yaml",
    show_default=True,
    help="The form of the output. JSON has one document on each line.",
)
@click.option("--no-color", is_flag=True, expose_value=False, help="The output has no colors.")
@shared_options
def convert(files: Sequence[str], output: str) -> None:
    """Print the manifests in files, folders or "-" with Argo 4's fields.

    `schedule`, `mutex` and `semaphore` become `schedules`, `mutexes` and `semaphores`. A field of
    the spec that Argo 4 does not have is left out, with a warning. Other kinds of object pass
    through. Comments are not kept, and the files are not changed.
    """
    documents, warnings = convert_paths(files)
    if not documents:
        raise InvalidInput(f"found no manifest in {', '.join(files)}")
    for warning in warnings:
        tell(printable_lines(warning.render()))
    for document in documents:
        if output == "json":
            write_bytes(msgspec.json.encode(document), b"\n")
        else:
            write_bytes(b"---\n", to_yaml(document).encode())

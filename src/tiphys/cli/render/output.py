"""Objects for programs to read: the `-o name`, `-o json` and `-o yaml` of every command."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import click
import msgspec

from tiphys.cli.options import F
from tiphys.spec.types.kinds import Resource
from tiphys.spec.yaml.writing import to_yaml


def output_option(*more: str) -> Callable[[F], F]:
    """Add `-o`, which reaches the command as `output`, and is None by default."""
    formats = click.Choice(["name", "json", "yaml", "wide", *more])
    return click.option("-o", "--output", type=formats, help="The form of the output.")


def print_data(value: Resource | Sequence[Resource], output: str | None) -> bool:
    """Print an object, or a list of them, if `output` is a form for programs. Say whether it is."""
    if output == "name":
        for resource in [value] if isinstance(value, Resource) else value:
            metadata = resource.metadata
            sys.stdout.write(f"{metadata.name or metadata.generate_name}\n")
    elif output == "json":
        print_json(value)
    elif output == "yaml":
        write_bytes(to_yaml(msgspec.to_builtins(value)).encode())
    else:
        return False
    return True


def print_json(value: object) -> None:
    write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=4), b"\n")


def write_bytes(*pieces: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def tell(text: str) -> None:
    """Print a note or a warning, apart from the command's data."""
    click.echo(text, err=True)


def print_manifests(manifests: Sequence[dict[str, Any]], heading: str = "") -> None:
    for index, manifest in enumerate(manifests):
        comment = f"# {heading}\n" if heading and not index else ""
        write_bytes(f"---\n{comment}{to_yaml(manifest)}".encode())

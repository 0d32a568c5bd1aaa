"""Objects for programs to read: the `-o name`, `-o json` and `-o yaml` of every command."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import click
import msgspec

from tiphys.spec.kinds import Resource

F = TypeVar("F", bound=Callable[..., Any])

_PLAIN = r"[A-Za-z_/][\w./()\[\]=+@,-]*(?: [\w./()\[\]=+@,-]+)*"
_NOT_TEXT = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})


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
        _write(msgspec.json.format(msgspec.json.encode(value), indent=4), b"\n")
    elif output == "yaml":
        _write(to_yaml(msgspec.to_builtins(value)).encode())
    else:
        return False
    return True


def _write(*pieces: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def to_yaml(value: Any) -> str:
    """YAML that every reader takes the same way.

    PyYAML leaves `y` and `1e3` unquoted, which Go reads as a boolean and a number, and it takes a
    minute over a large workflow.
    """
    if not value or not isinstance(value, dict | list | tuple):
        return f"{json.dumps(value)}\n"
    lines: list[str] = []
    _add_block(value, "", "", lines)
    return "\n".join([*lines, ""])


def _add_block(value: Any, first: str, indent: str, lines: list[str]) -> None:
    """Add a mapping or a list that is not empty. Its first line starts with `first`."""
    is_mapping = isinstance(value, dict)
    inner = indent + "  "
    for entry in value:
        head, item = (
            (f"{first}{_text(entry)}:", value[entry]) if is_mapping else (f"{first}-", entry)
        )
        first = indent
        if isinstance(item, str):
            if "\n" in item and _fits_literal_block(item):
                lines.append(f"{head} |" if item.endswith("\n") else f"{head} |-")
                lines.extend(line and inner + line for line in item.removesuffix("\n").split("\n"))
            else:
                lines.append(f"{head} {_text(item)}")
        elif not item or not isinstance(item, dict | list | tuple):
            lines.append(f"{head} {json.dumps(item)}")
        elif is_mapping:
            lines.append(head)
            nested = inner if isinstance(item, dict) else indent
            _add_block(item, nested, nested, lines)
        else:
            _add_block(item, f"{head} ", inner, lines)


def _fits_literal_block(text: str) -> bool:
    has_plain_ends = text[0] not in " \n" and not text.removesuffix("\n").endswith(("\n", " "))
    return has_plain_ends and text.replace("\n", "").isprintable()


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    if re.fullmatch(_PLAIN, text, re.ASCII) and text.lower() not in _NOT_TEXT:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)

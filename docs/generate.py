"""Write the reference pages that come from the code: python docs/generate.py

Each page is its template in `templates/`, with every `$name` replaced by a table.
"""

import ast
import inspect
import itertools
import typing
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template

import click
import msgspec

from tiphys.base.error_codes import ErrorCode
from tiphys.cli.main import COMMANDS, tiphys
from tiphys.spec.config.settings import Config
from tiphys.sql.settings import DatabaseSettings, LockSettings

DOCS = Path(__file__).parent
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean", list: "list"}


def pages() -> dict[Path, str]:
    root = click.Context(tiphys, info_name="tiphys")
    shared = [row for row in _option_rows(root) if row[0] != "`--version`"]
    parts = {
        "global_options": _table(("Option", "Meaning"), shared),
        "commands": "\n\n".join(_commands(root, shared)),
        "settings": _settings(Config),
        "database_settings": _settings(DatabaseSettings),
        "lock_settings": _settings(LockSettings),
        "error_codes": _table(
            ("Code", "Meaning", "HTTP status", "gRPC code", "Exit status"),
            (
                (f"`{code.name}`", code.meaning, code.http_status, code.grpc_code, code.exit_status)
                for code in ErrorCode
            ),
        ),
    }
    return {
        DOCS / "reference" / path.name: (
            f"<!-- Generated from the code and docs/templates/{path.name} by `make docs`. -->\n\n"
            + Template(path.read_text()).substitute(parts)
        )
        for path in sorted((DOCS / "templates").glob("*.md"))
    }


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def _commands(root: click.Context, shared: list[tuple[str, str]]) -> Iterator[str]:
    for heading, verbs in COMMANDS.items():
        yield f"## {heading}"
        for verb in verbs:
            yield from _command(root, verb, shared)


def _command(parent: click.Context, verb: str, shared: list[tuple[str, str]]) -> Iterator[str]:
    command = parent.command.get_command(parent, verb)
    context = click.Context(command, parent, info_name=verb)
    yield f"{'###' if parent.parent is None else '####'} {context.command_path}"
    yield f"```\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        # Click does not rewrap a paragraph that begins with a backspace.
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    rows = _option_rows(context)
    has_shared = set(shared) <= set(rows)
    if own := [row for row in rows if not (has_shared and row in shared)]:
        yield _table(("Option", "Meaning"), own)
    if has_shared:
        yield "It takes the [global options](#global-options)."
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command(context, name, shared)


def _option_rows(context: click.Context) -> list[tuple[str, str]]:
    rows = []
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            # A bar would end the table's cell.
            spelling, meaning = (" ".join(text.replace("|", ",").split()) for text in record)
            variable = f" [env: {option.envvar}]" if option.envvar else ""
            rows.append((f"`{spelling}`", meaning + variable))
    return rows


def _settings(struct: type[msgspec.Struct]) -> str:
    """Raises KeyError for a field that has no docstring."""
    (definition,) = ast.parse(inspect.getsource(struct)).body
    meanings = {
        field.target.id: " ".join(following.value.value.split())
        for field, following in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }
    types = typing.get_type_hints(struct)
    rows = (
        (f"`{f.encode_name}`", _type_name(types[f.name]), _default(f.default), meanings[f.name])
        for f in msgspec.structs.fields(struct)
    )
    return _table(("Setting", "Type", "Default", "Meaning"), rows)


def _type_name(annotation: object) -> str:
    if type(None) in (members := typing.get_args(annotation)):
        annotation = members[0]
    return _TYPE_NAMES.get(typing.get_origin(annotation) or annotation, "mapping")


def _default(value: object) -> str:
    if isinstance(value, int | float):
        return f"`{str(value).lower()}`"
    return f"`{value}`" if value and isinstance(value, str) else ""


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)

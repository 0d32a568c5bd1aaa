"""How `lint` prints its problems: for people, for editors, for GitHub and for programs."""

import json
import os
from collections.abc import Sequence
from typing import Any

import click

from tiphys.spec.problems import Position, Problem, format_path, printable

FORMATS = ("pretty", "simple", "github", "json")
_MOST_SHOWN = 500  # The other formats print them all.
_GITHUB_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = _GITHUB_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def print_problems(
    problems: Sequence[Problem], output: str, checked: int, *, color: bool | None
) -> None:
    if output == "json":
        click.echo(json.dumps([_as_data(problem) for problem in problems], indent=2))
    elif output == "pretty":
        _print_pretty(problems, checked, False if os.environ.get("NO_COLOR") else color)
    else:
        for problem in problems:
            click.echo(_annotation(problem) if output == "github" else _one_line(problem))


def _print_pretty(problems: Sequence[Problem], checked: int, color: bool | None) -> None:
    errors = [problem for problem in problems if problem.is_error]
    shown = problems if len(problems) <= _MOST_SHOWN else (errors or problems)[:_MOST_SHOWN]
    for problem in shown:
        headline, newline, rest = problem.render().partition("\n")
        headline = click.style(headline, fg="red" if problem.is_error else "yellow", bold=True)
        click.echo(f"{headline}{newline}{rest}\n", color=color)
    if len(shown) < len(problems):
        click.echo(f"{len(problems) - len(shown):,} more are not shown: use -o simple.")
    found = [_count(len(errors), "error") if errors else "no errors"]
    if warnings := len(problems) - len(errors):
        found.append(_count(warnings, "warning"))
    summary = f"Checked {_count(checked, 'object')}: {', '.join(found)}."
    click.secho(summary, fg="red" if errors else "green", color=color)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _one_line(problem: Problem) -> str:
    place = f"{problem.position}: " if problem.position else ""
    return printable(f"{place}{problem.severity}: {problem.describe()}")


def _annotation(problem: Problem) -> str:
    properties: dict[str, str | int] = {}
    if position := problem.position:
        properties["file"] = os.path.normpath(position.file).translate(_GITHUB_PROPERTY)
        if position.line:
            end = position.column + max(position.width - 1, 0)
            properties |= {"line": position.line, "col": position.column, "endColumn": end}
    listed = ",".join(
        f"{key}={value}" for key, value in (properties | {"title": "tiphys lint"}).items()
    )
    return printable(f"::{problem.severity} {listed}::{problem.describe().translate(_GITHUB_DATA)}")


def _as_data(problem: Problem) -> dict[str, Any]:
    position = problem.position or Position("")
    return {
        "file": position.file,
        "line": position.line,
        "column": position.column,
        "severity": problem.severity,
        "path": format_path(problem.path),
        "message": problem.message,
        "suggestion": problem.suggestion,
    }

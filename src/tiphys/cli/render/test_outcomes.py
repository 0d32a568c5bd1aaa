"""The outcomes of `tiphys test`, laid out as pytest does."""

import shutil
import sys

import click

from tiphys.cli.render import text
from tiphys.testing._files.junit import Outcome

_MARKS = {"passed": ".", "failed": "F", "error": "E"}


def show_progress(outcome: Outcome, earlier: list[Outcome], verbose: bool) -> None:
    colour = "green" if outcome.status == "passed" else "red"
    if verbose:
        click.echo(f"{_label(outcome)} {_painted(outcome.status.upper(), colour)}")
        return
    if not earlier or earlier[-1].file != outcome.file:
        click.echo(("\n" if earlier else "") + f"{text.printable(outcome.file)} ", nl=False)
    click.echo(_painted(_MARKS[outcome.status], colour), nl=False)


def show_faults(outcomes: list[Outcome]) -> None:
    for status, heading in (("error", "ERRORS"), ("failed", "FAILURES")):
        faulty = [outcome for outcome in outcomes if outcome.status == status]
        if faulty:
            click.echo(rule(heading))
        for outcome in faulty:
            click.echo(_painted(rule(text.printable(outcome.name), "_"), "red"))
            for line in text.printable_lines(outcome.details).split("\n"):
                click.echo(_painted(line, "red") if line.startswith("E   ") else line)


def show_summary(outcomes: list[Outcome], seconds: float) -> None:
    faulty = [outcome for outcome in outcomes if outcome.status != "passed"]
    if faulty:
        click.echo(rule("short test summary info"))
    for outcome in faulty:
        summary = text.printable(outcome.summary[:200])
        click.echo(f"{outcome.status.upper()} {_label(outcome)} - {summary}")
    statuses = [outcome.status for outcome in outcomes]
    counts = [f"{n} {s}" for s in ("failed", "passed", "error") if (n := statuses.count(s))]
    total = rule(f"{', '.join(counts)} in {seconds:.2f}s")
    click.echo(_painted(total, "red" if faulty else "green"))


def _label(outcome: Outcome) -> str:
    return text.printable(f"{outcome.file}::{outcome.name}")


def rule(title: str, filler: str = "=") -> str:
    return f" {title} ".center(min(shutil.get_terminal_size().columns, 100), filler)


def _painted(line: str, colour: str) -> str:
    return text.coloured(line, colour if text.wants_colour(sys.stdout) else "")

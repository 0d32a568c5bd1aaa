"""`tiphys test`."""

import os
import shutil
import sys
import time
from collections.abc import Iterator

import click

from tiphys.cli import errors
from tiphys.cli.render import text
from tiphys.spec.problems import InvalidInput
from tiphys.testing import _coverage
from tiphys.testing._discovery import SUFFIXES, files_below
from tiphys.testing._judging import describe, judge, position_of
from tiphys.testing._junit import Outcome, write_junit
from tiphys.testing._observers import OBSERVERS
from tiphys.testing._suite import Case, read_cases

_MARKS = {"passed": ".", "failed": "F", "error": "E"}


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True), metavar="[PATH]...")
@click.option(
    "-k", "words", default="", metavar="TEXT", help="Run the tests with this in the name."
)
@click.option("-x", "--exitfirst", is_flag=True, help="Stop at the first failure.")
@click.option("-v", "--verbose", is_flag=True, help="Name each test.")
@click.option("--coverage/--no-coverage", default=True, help="Report what no test reached.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Fail if the tests reach less than this share of the steps and branches.",
)
@click.option(
    "--cover",
    multiple=True,
    type=click.Path(exists=True),
    help="Count only this file or folder in the coverage.",
)
@click.option(
    "--omit",
    multiple=True,
    type=click.Path(exists=True),
    help="Leave this file or folder out of the coverage.",
)
@click.option("--junit-xml", "--junitxml", metavar="FILE", help="Write the outcomes as JUnit XML.")
def test(
    paths: tuple[str, ...],
    words: str,
    exitfirst: bool,
    verbose: bool,
    coverage: bool,
    fail_under: float,
    cover: tuple[str, ...],
    omit: tuple[str, ...],
    junit_xml: str | None,
) -> int:
    """Test workflows on the real controller, with scripted steps and a virtual clock.

    A folder is searched for *.test.yaml, and the default is the present one.
    """
    began = time.perf_counter()
    reached = _coverage.Coverage(cover, omit)
    outcomes: list[Outcome] = []
    OBSERVERS.append(reached.add)
    try:
        for outcome in _run_all(_files(paths or (".",)), words):
            _show_progress(outcome, outcomes, verbose)
            outcomes.append(outcome)
            if exitfirst and outcome.status != "passed":
                break
    finally:
        OBSERVERS.remove(reached.add)
    if not outcomes:
        raise InvalidInput(f"no test has '{words}' in its name")
    click.echo("" if verbose else "\n", nl=False)
    _show_faults(outcomes)
    rows = reached.rows()
    shortfall = _coverage.shortfall(rows, fail_under)
    if shortfall or (coverage and (rows or cover or omit)):
        click.echo("\n".join([_rule("coverage"), *_coverage.describe(rows), shortfall]).rstrip())
    _show_summary(outcomes, time.perf_counter() - began)
    if junit_xml:
        os.makedirs(os.path.dirname(junit_xml) or ".", exist_ok=True)
        write_junit(outcomes, junit_xml)
    statuses = {outcome.status for outcome in outcomes}
    if "error" in statuses:
        return errors.BAD_INPUT
    return errors.FAILED if "failed" in statuses or shortfall else errors.SUCCEEDED


def _files(paths: tuple[str, ...]) -> list[str]:
    if python := next((path for path in paths if path.endswith(".py")), None):
        raise InvalidInput(f"{python} is Python: run it with pytest, which has Tiphys's plugin")
    files = [
        file for path in paths for file in (files_below(path) if os.path.isdir(path) else [path])
    ]
    if not files:
        raise InvalidInput(
            f"found no *{SUFFIXES[0]} of the kind WorkflowTest in {', '.join(paths)}"
        )
    return list(dict.fromkeys(files))


def _run_all(files: list[str], words: str) -> Iterator[Outcome]:
    for file in files:
        try:
            cases = read_cases(file)
        except InvalidInput as error:
            yield Outcome(file, "(reading)", "error", summary=str(error), details=error.render())
        else:
            yield from (_run(case) for case in cases if words.lower() in case.name.lower())


def _run(case: Case) -> Outcome:
    began = time.perf_counter()
    verdict = judge(case)
    seconds, line = time.perf_counter() - began, position_of(case, case.at).line
    if not verdict.failures:
        return Outcome(case.source.name, case.name, "passed", seconds, line)
    lines = describe(case, verdict)
    if verdict.result is not None:
        lines += [_rule("Captured workflow", "-"), str(verdict.result)]
    status = "failed" if verdict.has_run else "error"
    details = "\n".join(lines)
    return Outcome(case.source.name, case.name, status, seconds, line, verdict.summary, details)


def _show_progress(outcome: Outcome, earlier: list[Outcome], verbose: bool) -> None:
    colour = "green" if outcome.status == "passed" else "red"
    if verbose:
        click.echo(f"{_label(outcome)} {_painted(outcome.status.upper(), colour)}")
        return
    if not earlier or earlier[-1].file != outcome.file:
        click.echo(("\n" if earlier else "") + f"{text.printable(outcome.file)} ", nl=False)
    click.echo(_painted(_MARKS[outcome.status], colour), nl=False)


def _show_faults(outcomes: list[Outcome]) -> None:
    for status, heading in (("error", "ERRORS"), ("failed", "FAILURES")):
        faulty = [outcome for outcome in outcomes if outcome.status == status]
        if faulty:
            click.echo(_rule(heading))
        for outcome in faulty:
            click.echo(_painted(_rule(text.printable(outcome.name), "_"), "red"))
            for line in text.printable_lines(outcome.details).split("\n"):
                click.echo(_painted(line, "red") if line.startswith("E   ") else line)


def _show_summary(outcomes: list[Outcome], seconds: float) -> None:
    faulty = [outcome for outcome in outcomes if outcome.status != "passed"]
    if faulty:
        click.echo(_rule("short test summary info"))
    for outcome in faulty:
        summary = text.printable(outcome.summary[:200])
        click.echo(f"{outcome.status.upper()} {_label(outcome)} - {summary}")
    statuses = [outcome.status for outcome in outcomes]
    counts = [f"{n} {s}" for s in ("failed", "passed", "error") if (n := statuses.count(s))]
    total = _rule(f"{', '.join(counts)} in {seconds:.2f}s")
    click.echo(_painted(total, "red" if faulty else "green"))


def _label(outcome: Outcome) -> str:
    return text.printable(f"{outcome.file}::{outcome.name}")


def _rule(title: str, filler: str = "=") -> str:
    return f" {title} ".center(min(shutil.get_terminal_size().columns, 100), filler)


def _painted(line: str, colour: str) -> str:
    return text.coloured(line, colour if text.wants_colour(sys.stdout) else "")

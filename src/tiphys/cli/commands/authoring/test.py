"""`tiphys test`."""

import os
import time

import click

from tiphys.cli import errors
from tiphys.cli.render.test_outcomes import rule, show_faults, show_progress, show_summary
from tiphys.spec.problems import InvalidInput
from tiphys.testing import _coverage
from tiphys.testing._files.junit import Outcome, write_junit
from tiphys.testing._files.outcomes import files_of_tests, run_all
from tiphys.testing._observers import OBSERVERS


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
        for outcome in run_all(
            files_of_tests(paths or (".",)), words, rule("Captured workflow", "-")
        ):
            show_progress(outcome, outcomes, verbose)
            outcomes.append(outcome)
            if exitfirst and outcome.status != "passed":
                break
    finally:
        OBSERVERS.remove(reached.add)
    if not outcomes:
        raise InvalidInput(f"no test has '{words}' in its name")
    click.echo("" if verbose else "\n", nl=False)
    show_faults(outcomes)
    rows = reached.rows()
    shortfall = _coverage.shortfall(rows, fail_under)
    if shortfall or (coverage and (rows or cover or omit)):
        click.echo("\n".join([rule("coverage"), *_coverage.describe(rows), shortfall]).rstrip())
    show_summary(outcomes, time.perf_counter() - began)
    if junit_xml:
        os.makedirs(os.path.dirname(junit_xml) or ".", exist_ok=True)
        write_junit(outcomes, junit_xml)
    statuses = {outcome.status for outcome in outcomes}
    if "error" in statuses:
        return errors.BAD_INPUT
    return errors.FAILED if "failed" in statuses or shortfall else errors.SUCCEEDED

"""The options that `retry` and `resubmit` have in common with those of `tiphys archive`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from tiphys.cli.arguments import (
    node_selector_option,
    stacked,
)
from tiphys.cli.options import F
from tiphys.operations.requests import (
    KEEP,
    REFUSE,
    RERUN,
    ResubmitOptions,
)


def affected_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the two ways on from a changed parameter. The command gets them as `affected_steps`."""

    @click.option(
        "--rerun-affected", is_flag=True, help="Also run again the steps that a change affects."
    )
    @click.option(
        "--keep-affected", is_flag=True, help="Keep the results of steps that had an old value."
    )
    @functools.wraps(command)
    def callback(rerun_affected: bool, keep_affected: bool, **given: Any) -> Any:
        if rerun_affected and keep_affected:
            raise click.UsageError("Give only one of --rerun-affected and --keep-affected.")
        choice = RERUN if rerun_affected else KEEP if keep_affected else REFUSE
        return command(affected_steps=choice, **given)

    return callback


def restart_options(command: F) -> F:
    return stacked(
        click.option(
            "--restart-successful", is_flag=True, help="Also run the selected steps again."
        ),
        node_selector_option("The steps for --restart-successful"),
    )(command)


def resubmit_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets them, with `parameters` and `affected_steps`, as `options`."""

    @click.option("--memoized", is_flag=True, help="Keep the results of the steps that succeeded.")
    @click.option("--priority", type=int, help="Override the priority.")
    @functools.wraps(command)
    def callback(parameters: tuple[str, ...], **given: Any) -> Any:
        own = {name: given.pop(name) for name in ("memoized", "priority", "affected_steps")}
        return command(options=ResubmitOptions(parameters=list(parameters), **own), **given)

    return callback

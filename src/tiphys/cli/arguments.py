"""Arguments and options that several commands share."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from tiphys.base.errors import PortError
from tiphys.cli import errors
from tiphys.cli.options import F, current_options
from tiphys.operations.fields import NodeSelector
from tiphys.service.backend import LATEST, Backend, Query, list_all
from tiphys.spec.problems import InvalidInput
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node, Phase

NODE_PHASES = click.Choice([Phase.PENDING, Phase.RUNNING, *sorted(FINISHED)], case_sensitive=False)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)(ms|s|m|h|d)"


def duration(value: str) -> float:
    """The type of an option such as 10m, 1h30m or 2d. It gives seconds."""
    if not re.fullmatch(f"(?:{_AMOUNT})+", value):
        raise click.BadParameter(f"{value!r} is not a duration such as 10m, 3h or 1d.")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_AMOUNT, value))


def timestamp(value: str) -> float:
    """The type of an option that is an RFC 3339 time. It gives Unix seconds."""
    try:
        return to_seconds(value)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{value!r} is not a time such as 2026-01-02T15:04:05Z.") from None


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in this order."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def workflow_names(*, required: bool) -> Callable[[F], F]:
    return click.argument(
        "names",
        nargs=-1,
        required=required,
        metavar="WORKFLOW..." if required else "[WORKFLOW]...",
        shell_complete=complete_workflow,
    )


def complete_workflow(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Names to complete. Only the home is asked, so that pressing Tab never waits for a network."""
    from tiphys.app.local.machine import open_machine

    names = [LATEST] if LATEST.startswith(start) else []

    async def read() -> None:
        if (options := current_options()).is_local:
            async with open_machine(options) as machine:
                query = Query(namespace=machine.namespace, name_prefix=start)
                page = await machine.list_page(Workflow, query)
                names.extend(each.metadata.name for each in page.items)

    with context.scope(cleanup=False), suppress(PortError, click.UsageError):
        asyncio.run(read())
    return names


def selector_options(command: F) -> F:
    return stacked(
        click.option("-l", "--selector", default="", help="Select by labels, as in a=b,c!=d."),
        click.option(
            "--field-selector", default="", help="Select by fields, as in metadata.name=a."
        ),
    )(command)


def choice_options(command: F) -> F:
    """The options that `list` and `delete` share. They are fields of `Choice`."""
    return stacked(
        click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
        selector_options,
        click.option("--prefix", default="", help="Only those whose names start with this."),
        click.option(
            "--status", multiple=True, metavar="PHASES", help="Only those in these phases."
        ),
        click.option("--completed", is_flag=True, help="Only those that have ended."),
        click.option("--resubmitted", is_flag=True, help="Only those that `resubmit` made."),
        click.option(
            "--older", type=duration, help="Only those that ended this long ago, such as 2d."
        ),
    )(command)


def node_selector_option(purpose: str) -> Callable[[F], F]:
    text = f"{purpose}, as in displayName=approve or inputs.parameters.x.value=1."
    return click.option("--node-field-selector", default="", metavar="SELECTOR", help=text)


def node_filter_options(command: F) -> F:
    return stacked(
        click.option("--status", type=NODE_PHASES, help="Show only the steps in this phase."),
        node_selector_option("Show only these steps"),
    )(command)


def parameter_option(command: F) -> F:
    return click.option(
        "-p",
        "--parameter",
        "parameters",
        multiple=True,
        metavar="NAME=VALUE",
        help="Set a parameter.",
    )(command)


def strict_option(command: F) -> F:
    return click.option("--strict/--no-strict", default=True, help="Refuse unknown fields.")(
        command
    )


def files_argument(*, required: bool = True) -> Callable[[F], F]:
    metavar = "FILE..." if required else "[FILE]..."
    kind = click.Path(readable=False)  # For completion. Reading reports what is wrong.
    return click.argument("files", nargs=-1, required=required, type=kind, metavar=metavar)


def node_filter(status: str | None, selector: str) -> Callable[[Node], bool] | None:
    terms = ",".join(filter(None, (status and f"phase={status}", selector)))
    return NodeSelector(terms).matches if terms else None


async def chosen_names(
    backend: Backend, names: Sequence[str], selector: str, field_selector: str
) -> list[str]:
    """The workflows that were named, and those that the selectors match, each once."""
    if not (names or selector or field_selector):
        raise click.UsageError("Name a workflow, or give --selector or --field-selector.")
    chosen = list(names)
    if selector or field_selector:
        query = Query(namespace=backend.namespace, selector=selector, field_selector=field_selector)
        chosen += [found.metadata.name async for found in list_all(backend, Workflow, query)]
    if not chosen:
        click.echo("No workflows found", err=True)
    return list(dict.fromkeys(chosen))


async def apply_to_each(
    names: Sequence[str], operation: Callable[[str], Awaitable[Workflow]]
) -> tuple[list[Workflow], int]:
    """The results, and an exit status. One workflow's refusal does not hold back the others."""
    results, status = [], errors.SUCCEEDED
    for name in names:
        try:
            results.append(await operation(name))
        except (PortError, InvalidInput) as error:
            status = max(status, errors.report(error, subject=name if len(names) > 1 else ""))
    return results, status

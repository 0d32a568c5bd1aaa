"""Naming one try of a workflow, as `NAME@NUMBER` or with `--try`."""

import click

from tiphys.cli.options import F
from tiphys.cli.render.output import tell
from tiphys.operations.tries import earlier_try, name_with_try, split_try
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import Workflow


def try_option(command: F) -> F:
    return click.option(
        "--try",
        "try_number",
        type=click.IntRange(1, 10**9, max_open=True),
        metavar="NUMBER",
        help="This try of a workflow that was retried, as with WORKFLOW@NUMBER. The first is 1.",
    )(command)


def with_try(name: str, number: int | None) -> str:
    plain, own = split_try(name)
    if None not in (own, number) and own != number:
        raise click.UsageError(f"{name} and --try {number} name different tries.")
    return name if number is None else f"{plain}@{number}"


async def read_try(backend: Backend, name: str, number: int | None = None) -> Workflow:
    workflow = await backend.get_try(backend.namespace, with_try(name, number))
    if (earlier := earlier_try(workflow.metadata)) and earlier.is_partial:
        tell(
            f"warning: {name_with_try(workflow.metadata)} was too large to keep whole on a "
            "cluster. It has only the steps that ran again."
        )
    return workflow

"""What the commands for templates and for CronWorkflows have in common."""

from collections.abc import Sequence
from typing import TypeVar

import click

from tiphys.cli.arguments import stacked
from tiphys.cli.options import F
from tiphys.service.backend import Backend, Query, list_all
from tiphys.spec.types.kinds import Resource

R = TypeVar("R", bound=Resource)


def deletion_options(command: F) -> F:
    return stacked(
        click.argument("names", nargs=-1, metavar="[NAME]..."),
        click.option("--all", "everything", is_flag=True, help="Delete them all."),
    )(command)


async def list_by_name(
    backend: Backend, kind: type[R], all_namespaces: bool = False, selector: str = ""
) -> list[R]:
    query = Query(namespace=None if all_namespaces else backend.namespace, selector=selector)
    found = [each async for each in list_all(backend, kind, query)]
    return sorted(found, key=lambda each: (each.metadata.namespace, each.metadata.name))


async def delete_stored(
    backend: Backend, kind: type[Resource], plural: str, names: Sequence[str], everything: bool
) -> None:
    if bool(names) == everything:
        raise click.UsageError(f"Either name {plural} or give --all.")
    for name in names or [each.metadata.name for each in await list_by_name(backend, kind)]:
        await backend.delete(kind, backend.namespace, name)
        click.echo(f"{kind.__name__} '{name}' deleted")

"""`tiphys archive`."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import click
from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.cli.arguments import (
    apply_to_each,
    parameter_option,
    selector_options,
    stacked,
)
from tiphys.cli.backends import with_backend
from tiphys.cli.commands.stored.archive_import import import_argo_archive
from tiphys.cli.flags.rerun import affected_options, restart_options, resubmit_options
from tiphys.cli.following import Following, following_options, show_rerun
from tiphys.cli.options import F
from tiphys.cli.render import text
from tiphys.cli.render.listing import print_workflows
from tiphys.cli.render.output import output_option
from tiphys.cli.render.workflow import print_workflow
from tiphys.operations.requests import Refused, ResubmitOptions, RetryOptions
from tiphys.service.backend import Backend, Query
from tiphys.spec.types.kinds import Workflow

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME = re.compile(r"[a-z0-9.-]+")


def _workflows(*, required: bool) -> Callable[[F], F]:
    """Arguments that are names or UIDs. The command gets `given`, `by_name` and `by_uid`."""
    metavar = "WORKFLOW..." if required else "[WORKFLOW]..."
    return stacked(
        click.argument("given", nargs=-1, required=required, metavar=metavar),
        click.option("--name", "by_name", is_flag=True, help="Take the arguments as names."),
        click.option("--uid", "by_uid", is_flag=True, help="Take the arguments as UIDs."),
    )


def _rerun_options(command: F) -> F:
    return stacked(
        _workflows(required=False),
        parameter_option,
        affected_options,
        selector_options,
        following_options,
    )(command)


@click.group(commands=[import_argo_archive])
def archive() -> None:
    """Look at archived workflows, and run them again. Each is given by its name or its UID."""


@archive.command("list")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@selector_options
@click.option("--limit", type=click.IntRange(1), help="Show only this many, the newest.")
@click.option(
    "--chunk-size", type=click.IntRange(0, 10_000), default=0, help="How many to fetch at a time."
)
@output_option()
@with_backend
async def list_archived(
    backend: Backend,
    all_namespaces: bool,
    selector: str,
    field_selector: str,
    limit: int | None,
    chunk_size: int,
    output: str | None,
) -> None:
    """List archived workflows, the newest first."""
    query = Query(
        namespace=None if all_namespaces else backend.namespace,
        selector=selector,
        field_selector=field_selector,
        limit=chunk_size or min(limit or 500, 500),
    )
    found = [each async for each in _matching(backend, query, limit)]
    print_workflows(found, output, with_namespace=True, with_uid=True)


@archive.command()
@_workflows(required=True)
@output_option()
@with_backend
async def get(backend: Backend, output: str | None, **choice: Any) -> None:
    """Show archived workflows."""
    for uid in await _chosen(backend, **choice):
        print_workflow(await backend.get_archived(uid), output)


@archive.command()
@_workflows(required=True)
@with_backend
async def delete(backend: Backend, **choice: Any) -> None:
    """Delete workflows from the archive."""
    for uid in await _chosen(backend, **choice):
        await backend.delete_archived(uid)
        click.echo(f"Archived workflow '{uid}' deleted")


@archive.command()
@_rerun_options
@restart_options
@with_backend
async def retry(
    backend: Backend,
    parameters: tuple[str, ...],
    affected_steps: str,
    restart_successful: bool,
    node_field_selector: str,
    **choice: Any,
) -> int:
    """Bring workflows back from the archive, and run their failed steps again."""
    how = _take_following(choice)
    options = RetryOptions(
        restart_successful=restart_successful,
        node_field_selector=node_field_selector,
        parameters=list(parameters),
        affected_steps=affected_steps,
    )
    retried, status = await apply_to_each(
        await _chosen(backend, **choice), lambda uid: backend.retry_archived(uid, options)
    )
    return max(status, await show_rerun(backend, retried, how))


@archive.command()
@_rerun_options
@resubmit_options
@with_backend
async def resubmit(backend: Backend, options: ResubmitOptions, **choice: Any) -> int:
    """Run a copy of each archived workflow, under a new name."""
    how = _take_following(choice)
    copies, status = await apply_to_each(
        await _chosen(backend, **choice), lambda uid: backend.resubmit_archived(uid, options)
    )
    return max(status, await show_rerun(backend, copies, how))


@archive.command("list-label-keys")
@with_backend
async def list_label_keys(backend: Backend) -> None:
    """List the keys of the labels in the archive."""
    for key in await backend.archived_label_keys():
        click.echo(text.printable(key))


@archive.command("list-label-values")
@click.option("-l", "--selector", "key", required=True, metavar="KEY", help="The label's key.")
@with_backend
async def list_label_values(backend: Backend, key: str) -> None:
    """List the values that a label has in the archive."""
    for value in await backend.archived_label_values(key):
        click.echo(text.printable(value))


def _take_following(given: dict[str, Any]) -> Following:
    return Following(**{name: given.pop(name) for name in ("output", "wait", "watch", "log")})


async def _matching(
    backend: Backend, query: Query, most: int | None = None
) -> AsyncIterator[Workflow]:
    while True:
        page = await backend.list_archived(query)
        for workflow in page.items[:most]:
            yield workflow
        if most is not None:
            most -= len(page.items)
        if not page.next or (most is not None and most <= 0):
            return
        query = structs.replace(query, after=page.next)


async def _chosen(
    backend: Backend,
    given: Sequence[str],
    by_name: bool,
    by_uid: bool,
    selector: str = "",
    field_selector: str = "",
) -> list[str]:
    """The UIDs of the workflows that were given or selected, each once."""
    if by_name and by_uid:
        raise click.UsageError("Give only one of --name and --uid.")
    if not (given or selector or field_selector):
        raise click.UsageError("Name a workflow, or give --selector or --field-selector.")
    uids = [
        each if by_uid or (not by_name and _UID.fullmatch(each)) else await _uid_of(backend, each)
        for each in given
    ]
    if selector or field_selector:
        query = Query(namespace=backend.namespace, selector=selector, field_selector=field_selector)
        uids += [each.metadata.uid async for each in _matching(backend, query)]
    if not uids:
        click.echo("No workflows found", err=True)
    return list(dict.fromkeys(uids))


async def _uid_of(backend: Backend, name: str) -> str:
    query = Query(namespace=backend.namespace, field_selector=f"metadata.name={name}", limit=20)
    found = (await backend.list_archived(query)).items if _NAME.fullmatch(name) else []
    if not found:
        raise NotFound(f"archived workflow '{name}' not found")
    if len(found) > 1:
        lines = [
            f"  {w.metadata.uid} (finished {text.moment(w.status.finished_at)})" for w in found
        ]
        raise Refused(
            "\n".join([f"several archived workflows are named '{name}'. Give a UID:", *lines])
        )
    return found[0].metadata.uid

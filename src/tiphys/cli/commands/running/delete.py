"""`tiphys delete`."""

import asyncio
from typing import Any

import click

from tiphys.base.errors import Forbidden, NotFound, PortError, Unavailable
from tiphys.cli import errors
from tiphys.cli.arguments import choice_options, workflow_names
from tiphys.cli.backends import with_backend
from tiphys.cli.render.progress_bar import progress_bar
from tiphys.service.backend import LATEST, Backend
from tiphys.service.choice import Choice
from tiphys.spec.types.kinds import Workflow

_AT_ONCE = 16


@click.command()
@workflow_names(required=False)
@click.option("--all", "everything", is_flag=True, help="Every workflow of the namespace.")
@choice_options
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@click.option("--force", is_flag=True, help="Do not wait for finalizers, such as artifact GC.")
@click.option(
    "--query-chunk-size", type=click.IntRange(0), default=0, help="How many to list at once."
)
@with_backend
async def delete(
    backend: Backend,
    names: tuple[str, ...],
    everything: bool,
    dry_run: bool,
    force: bool,
    query_chunk_size: int,
    **chosen: Any,
) -> int:
    """Delete workflows, with their steps and logs. It is safe to interrupt, and to repeat."""
    choice = Choice(**chosen)
    selects = everything or choice != Choice(all_namespaces=choice.all_namespaces)
    if not (names or selects):
        raise click.UsageError("Name a workflow, or give --all or a filter such as --older.")
    targets = [(backend.namespace, await _real_name(backend, name)) for name in names]
    with progress_bar() as advance:
        if selects:
            async for workflow in choice.workflows(backend, query_chunk_size):
                targets.append((workflow.metadata.namespace, workflow.metadata.name))
                advance("Listing", len(targets), None)
        targets = list(dict.fromkeys(targets))
        if not targets:
            click.echo("No resources found")
        status = errors.SUCCEEDED
        for first in range(0, len(targets), _AT_ONCE):
            batch = targets[first : first + _AT_ONCE]
            status = max(status, await _delete_together(backend, batch, dry_run, force))
            advance("Deleting", first + len(batch), len(targets))
    return status


async def _delete_together(
    backend: Backend, targets: list[tuple[str, str]], dry_run: bool, force: bool
) -> int:
    async def delete_one(namespace: str, name: str) -> str | PortError:
        try:
            if not dry_run:
                await backend.delete(Workflow, namespace, name, force=force)
        except NotFound:
            return f"Workflow '{name}' not found"
        except PortError as error:
            return error
        return f"Workflow '{name}' deleted{' (dry-run)' if dry_run else ''}"

    outcomes = await asyncio.gather(*(delete_one(*target) for target in targets))
    # In one piece, since the bar is drawn again after each.
    if lines := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        print("\n".join(lines), flush=True)
    status = errors.SUCCEEDED
    for error in (outcome for outcome in outcomes if isinstance(outcome, PortError)):
        if isinstance(error, Forbidden | Unavailable):
            raise error  # The rest would fare no better.
        status = max(status, errors.report(error))
    return status


async def _real_name(backend: Backend, name: str) -> str:
    if name != LATEST:
        return name
    return (await backend.get(Workflow, backend.namespace, name)).metadata.name

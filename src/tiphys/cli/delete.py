"""`tiphys delete`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from tiphys.cli import errors
from tiphys.cli.arguments import workflow_names
from tiphys.cli.backends import with_backend
from tiphys.cli.listing import Choice, choice_options
from tiphys.ports.errors import Forbidden, NotFound, PortError, Unavailable
from tiphys.service.backend import LATEST, Backend
from tiphys.spec.kinds import Workflow

_BAR_FROM = 20  # Fewer deletions are over too soon for one.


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
    with _progress_bar() as advance:
        if selects:
            async for workflow in choice.workflows(backend, query_chunk_size):
                targets.append((workflow.metadata.namespace, workflow.metadata.name))
                advance("Listing", len(targets), None)
        targets = list(dict.fromkeys(targets))
        if not targets:
            click.echo("No resources found")
        status = errors.SUCCEEDED
        for count, (namespace, name) in enumerate(targets, 1):
            try:
                if not dry_run:
                    await backend.delete(Workflow, namespace, name, force=force)
                print(f"Workflow '{name}' deleted{' (dry-run)' if dry_run else ''}", flush=True)
            except NotFound:
                print(f"Workflow '{name}' not found", flush=True)
            except (Forbidden, Unavailable):
                raise  # The rest would fare no better.
            except PortError as error:
                status = max(status, errors.report(error))
            advance("Deleting", count, len(targets))
    return status


async def _real_name(backend: Backend, name: str) -> str:
    if name != LATEST:
        return name
    return (await backend.get(Workflow, backend.namespace, name)).metadata.name


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields a function of what is being done, how many are done, and of how many."""
    if not sys.stderr.isatty():
        yield lambda doing, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("", total=None)

    def advance(doing: str, done: int, total: int | None) -> None:
        bar.update(task, description=doing, completed=done, total=total)
        if (total or done) >= _BAR_FROM:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()

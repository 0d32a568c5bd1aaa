"""`tiphys watch` and `tiphys wait`."""

import click

from tiphys.base.errors import NotFound
from tiphys.cli.arguments import node_filter, node_filter_options, workflow_names
from tiphys.cli.backends import with_backend
from tiphys.cli.following import Following, follow
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import Workflow


@click.command()
@workflow_names(required=True)
@node_filter_options
@with_backend
async def watch(
    backend: Backend, names: tuple[str, ...], status: str | None, node_field_selector: str
) -> int:
    """Show workflows until they end. Ctrl-C leaves them running."""
    how = Following(watch=True, shown=node_filter(status, node_field_selector))
    workflows = [await backend.get(Workflow, backend.namespace, name) for name in names]
    return await follow(backend, workflows, how)


@click.command()
@workflow_names(required=True)
@click.option("--ignore-not-found", is_flag=True, help="Pass over a workflow that does not exist.")
@with_backend
async def wait(backend: Backend, names: tuple[str, ...], ignore_not_found: bool) -> int:
    """Wait for workflows to end. The exit status is 0 only if all of them succeeded."""
    workflows = []
    for name in names:
        try:
            workflows.append(await backend.get(Workflow, backend.namespace, name))
        except NotFound:
            if not ignore_not_found:
                raise
    return await follow(backend, workflows, Following(wait=True))

"""`tiphys report`."""

import click

from tiphys.cli.arguments import workflow_names
from tiphys.cli.backends import with_backend
from tiphys.cli.render.report import describe_times
from tiphys.service.backend import Backend
from tiphys.spec.types.kinds import Workflow


@click.command()
@workflow_names(required=True)
@with_backend
async def report(backend: Backend, names: tuple[str, ...]) -> None:
    """Show how long each template's steps took, and what sharing pods saved."""
    workflows = [await backend.get(Workflow, backend.namespace, name) for name in names]
    click.echo("\n\n".join(map(describe_times, workflows)))

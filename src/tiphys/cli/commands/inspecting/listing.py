"""`tiphys list`."""

from contextlib import suppress
from typing import Any

import click

from tiphys.app.local.housekeeping import catch_up
from tiphys.base.errors import NotFound
from tiphys.cli.arguments import choice_options, duration
from tiphys.cli.backends import with_backend
from tiphys.cli.render.listing import print_workflows
from tiphys.cli.render.output import output_option
from tiphys.service.backend import Backend
from tiphys.service.choice import Choice
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Phase


@click.command("list")
@choice_options
@click.option("--running", is_flag=True, help="Only those that have not ended.")
@click.option("--since", type=duration, help="Only those created since this long ago.")
@output_option()
@click.option("--no-headers", is_flag=True, help="Leave out the row of headings.")
@click.option("--chunk-size", type=click.IntRange(0), default=0, help="How many to fetch at once.")
@with_backend
async def list_workflows(
    backend: Backend, output: str | None, no_headers: bool, chunk_size: int, **chosen: Any
) -> None:
    """List workflows: those that are running, then the rest, the latest first."""
    await catch_up(backend)
    choice = Choice(**chosen)
    workflows = [
        await _with_nodes_if_shown(backend, workflow, output)
        async for workflow in choice.workflows(backend, chunk_size)
    ]
    workflows.sort(
        key=lambda each: (each.status.finished_at or "~", each.metadata.creation_timestamp or ""),
        reverse=True,
    )
    print_workflows(
        workflows, output, with_namespace=choice.all_namespaces, headings=not no_headers
    )


async def _with_nodes_if_shown(backend: Backend, summary: Workflow, output: str | None) -> Workflow:
    """Only the nodes say whether a running workflow is suspended, and how many pods wait."""
    spec = summary.spec
    may_suspend = spec.workflow_template_ref or any(each.suspend for each in spec.templates)
    if summary.status.phase == Phase.RUNNING and (output == "wide" or (may_suspend and not output)):
        with suppress(NotFound):
            return await backend.get(Workflow, summary.metadata.namespace, summary.metadata.name)
    return summary

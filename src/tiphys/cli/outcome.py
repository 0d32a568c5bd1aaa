"""How a workflow ended: its summary, and for a failure the cause and the way to go on."""

import sys
from collections.abc import Callable
from contextlib import aclosing, suppress

import click

from tiphys.cli import text
from tiphys.cli.orphans import command_for
from tiphys.cli.progress import path_of
from tiphys.cli.workflow_view import Style, print_workflow
from tiphys.engine.operations.fields import template_of
from tiphys.engine.operations.graph import Graph
from tiphys.ports.errors import PortError
from tiphys.service.backend import Backend, LogOptions
from tiphys.spec.base import ObjectMeta
from tiphys.spec.kinds import Workflow
from tiphys.spec.status import STEP_TYPES, UNSUCCESSFUL, Node, NodeType, Phase

_FOLD_AT = 12
_FAILURES_SHOWN = 3
_LINES_SHOWN = 10
_LONGEST_LINE = 500


async def print_outcome(
    backend: Backend,
    started: ObjectMeta,
    ended: Workflow | None,
    output: str | None,
    shown: Callable[[Node], bool] | None = None,
) -> None:
    if ended is None:
        click.echo(f"{started.name} was deleted before it ended.", err=True)
        return
    style = Style(colour=text.wants_colour(sys.stdout), shown=shown, fold_at=_FOLD_AT)
    print_workflow(ended, output, style)
    sys.stdout.flush()
    if ended.status.phase == Phase.SUCCEEDED:
        if sys.stderr.isatty() and output is None:
            click.echo(f"\nTo see what it wrote: {command_for('logs', started)}", err=True)
        return
    failures = failed_steps(ended)
    lines = []
    kinds: dict[tuple[str, str], Node] = {}  # The items of a loop mostly fail alike.
    for node in failures:
        kinds.setdefault((template_of(node), node.message), node)
    examples = list(kinds.values())[:_FAILURES_SHOWN]
    for node in examples:
        heading = text.printable(f"{path_of(ended, node)} {node.phase}: {node.message}")
        lines += ["", text.coloured(heading, "red" if text.wants_colour(sys.stderr) else "")]
        lines += [f"  | {line}" for line in await _last_lines(backend, ended, node)]
    if more := len(failures) - len(examples):
        lines += ["", f"{more:,} more {'step' if more == 1 else 'steps'} failed."]
    verdict = f"{started.name} {ended.status.phase}: {ended.status.message}".removesuffix(": ")
    lines += ["", text.printable(verdict), f"To try again: {command_for('retry', started)}"]
    click.echo("\n".join(lines), err=True)


def failed_steps(workflow: Workflow) -> list[Node]:
    """The steps that failed for good, with those that failed the workflow first."""
    nodes = workflow.status.nodes
    graph = Graph(nodes)
    retries = (key for key, node in nodes.items() if node.type == NodeType.RETRY)
    retried = graph.with_contents(
        attempt for key in retries for attempt in graph.attempts(key)[:-1]
    )
    survived = graph.leading_to(
        key
        for key, node in nodes.items()
        if node.phase == Phase.SUCCEEDED and node.type in STEP_TYPES
    )
    failures = [
        node
        for key, node in nodes.items()
        if node.phase in UNSUCCESSFUL
        and key not in retried
        and (
            node.type in STEP_TYPES
            or (key not in graph.members and node.type != NodeType.CONTAINER)
        )
    ]
    return sorted(failures, key=lambda node: (node.id in survived, node.finished_at or ""))


async def _last_lines(backend: Backend, workflow: Workflow, node: Node) -> list[str]:
    if node.type not in STEP_TYPES:
        return []
    failed_containers = (
        each.display_name.rpartition(".")[2]
        for each in workflow.status.nodes.values()
        if each.type == NodeType.CONTAINER
        and each.boundary_id == node.id
        and each.phase == Phase.FAILED
    )
    options = LogOptions(pod=node.id, container=next(failed_containers, "main"), tail=_LINES_SHOWN)
    metadata, lines = workflow.metadata, []
    with suppress(PortError):  # The failure is the news, with its log or without.
        async with aclosing(backend.logs(metadata.namespace, metadata.name, options)) as entries:
            async for entry in entries:
                lines.append(text.printable(entry.text.rstrip("\r")[:_LONGEST_LINE]))
    return lines

"""Workflows as a table."""

from collections import Counter
from collections.abc import Sequence

import click

from tiphys.cli.render import text
from tiphys.cli.render.output import print_data
from tiphys.cli.render.workflow import status_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, NodeType, Phase

_LONGEST_VALUE = 50


def print_workflows(
    workflows: Sequence[Workflow],
    output: str | None,
    *,
    with_namespace: bool = False,
    with_uid: bool = False,
    headings: bool = True,
) -> None:
    if print_data(workflows, output):
        return
    if not workflows:
        click.echo("No workflows found", err=not headings)
        return
    columns = ["NAMESPACE"] if with_namespace else []
    columns += ["NAME", "STATUS", "AGE", "DURATION", "PRIORITY", "MESSAGE"]
    columns += ["P/R/C", "PARAMETERS"] if output == "wide" else []
    columns += ["UID"] if with_uid else []
    rows = [[cells[column] for column in columns] for cells in map(_cells, workflows)]
    click.echo(text.table([columns, *rows] if headings else rows))


def _cells(workflow: Workflow) -> dict[str, str]:
    metadata, status = workflow.metadata, workflow.status
    values = ((p.name, p.value) for p in workflow.spec.arguments.parameters if p.value is not None)
    return {
        "NAMESPACE": metadata.namespace,
        "NAME": metadata.name,
        "STATUS": status_of(workflow),
        "AGE": text.short_duration(text.elapsed(metadata.creation_timestamp)),
        "DURATION": text.short_duration(text.elapsed(status.started_at, status.finished_at)),
        "PRIORITY": str(workflow.spec.priority or 0),
        "MESSAGE": status.message,
        "P/R/C": _pod_counts(workflow),
        "PARAMETERS": ",".join(f"{name}={_shortened(value)}" for name, value in values),
        "UID": metadata.uid,
    }


def _pod_counts(workflow: Workflow) -> str:
    if not workflow.status.nodes:
        return f"0/0/{workflow.status.progress.partition('/')[2] or 0}"
    phases = Counter(n.phase for n in workflow.status.nodes.values() if n.type == NodeType.POD)
    running, completed = phases[Phase.RUNNING], sum(phases[phase] for phase in FINISHED)
    return f"{phases.total() - running - completed}/{running}/{completed}"


def _shortened(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:32]}...{value[-15:]}"

"""`tiphys list`, and the choice of workflows that `delete` shares with it."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

import click
from msgspec import Struct

from tiphys.app.local.housekeeping import catch_up
from tiphys.base.errors import NotFound
from tiphys.cli.arguments import F, duration, selector_options, stacked
from tiphys.cli.backends import with_backend
from tiphys.cli.render import text
from tiphys.cli.render.output import output_option, print_data
from tiphys.cli.render.workflow import status_of
from tiphys.service.backend import Backend, Query, list_all
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED, NodeType, Phase

_PHASES = {phase.lower(): phase for phase in (Phase.PENDING, Phase.RUNNING, *sorted(COMPLETED))}
_LONGEST_VALUE = 50


class Choice(Struct, frozen=True, kw_only=True):
    all_namespaces: bool = False
    selector: str = ""
    field_selector: str = ""
    prefix: str = ""
    status: tuple[str, ...] = ()
    completed: bool = False
    running: bool = False
    resubmitted: bool = False
    older: float | None = None
    since: float | None = None

    async def workflows(self, backend: Backend, page_size: int = 0) -> AsyncIterator[Workflow]:
        """Summaries of those that are chosen, fetched a page at a time."""
        if self.completed and self.running:
            raise click.UsageError("--completed and --running cannot be given together.")
        phases, now = self._phases(), time.time()
        labels = {
            self.selector: True,
            f"{keys.COMPLETED}=true": self.completed,
            f"{keys.COMPLETED}!=true": self.running,
            keys.RESUBMITTED_FROM: self.resubmitted,
            # One that no controller has seen yet is Pending without the label.
            f"{keys.PHASE} in ({','.join(phases)})": phases and Phase.PENDING not in phases,
        }
        query = Query(
            namespace=None if self.all_namespaces else backend.namespace,
            selector=",".join(term for term, applies in labels.items() if term and applies),
            field_selector=self.field_selector,
            name_prefix=self.prefix,
            limit=page_size or Query().limit,
        )
        before = "" if self.older is None else to_timestamp(max(now - self.older, 0))
        after = "" if self.since is None else to_timestamp(max(now - self.since, 0))
        async for workflow in list_all(backend, Workflow, query):
            status = workflow.status
            if (
                (not phases or (status.phase or Phase.PENDING) in phases)
                and (not before or (status.finished_at or "~") <= before)
                and (workflow.metadata.creation_timestamp or "") >= after
            ):
                yield workflow

    def _phases(self) -> list[str]:
        words = [word.strip() for given in self.status for word in given.split(",")]
        if unknown := [word for word in words if word.lower() not in _PHASES]:
            raise click.UsageError(
                f"--status: {unknown[0]!r} is none of {', '.join(_PHASES.values())}."
            )
        return [_PHASES[word.lower()] for word in words]


def choice_options(command: F) -> F:
    """The options that `list` and `delete` share. They are fields of `Choice`."""
    return stacked(
        click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
        selector_options,
        click.option("--prefix", default="", help="Only those whose names start with this."),
        click.option(
            "--status", multiple=True, metavar="PHASES", help="Only those in these phases."
        ),
        click.option("--completed", is_flag=True, help="Only those that have ended."),
        click.option("--resubmitted", is_flag=True, help="Only those that `resubmit` made."),
        click.option(
            "--older", type=duration, help="Only those that ended this long ago, such as 2d."
        ),
    )(command)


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


async def _with_nodes_if_shown(backend: Backend, summary: Workflow, output: str | None) -> Workflow:
    """Only the nodes say whether a running workflow is suspended, and how many pods wait."""
    spec = summary.spec
    may_suspend = spec.workflow_template_ref or any(each.suspend for each in spec.templates)
    if summary.status.phase == Phase.RUNNING and (output == "wide" or (may_suspend and not output)):
        with suppress(NotFound):
            return await backend.get(Workflow, summary.metadata.namespace, summary.metadata.name)
    return summary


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

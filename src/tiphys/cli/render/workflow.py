"""One workflow for a person to read: the header and the table of `argo get`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat

from msgspec import Struct

from tiphys.cli.render import text
from tiphys.cli.render.output import print_data
from tiphys.cli.render.tree import Row, Tree
from tiphys.expressions.durations import in_words
from tiphys.operations.steering import awaits_resume, is_suspended
from tiphys.operations.tries import earlier_try, tries_of
from tiphys.operations.written import spec_in_force
from tiphys.spec import locations
from tiphys.spec.names import pod_name
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType, Phase
from tiphys.spec.types.values import Outputs

SUSPENDED = "Suspend"
MARKS = {
    Phase.PENDING: ("◷", "yellow"),
    Phase.RUNNING: ("●", "cyan"),
    Phase.SUCCEEDED: ("✔", "green"),
    Phase.SKIPPED: ("○", ""),
    Phase.OMITTED: ("○", ""),
    Phase.FAILED: ("✖", "red"),
    Phase.ERROR: ("⚠", "red"),
    SUSPENDED: ("ǁ", "cyan"),
}
_ASCII = str.maketrans("─┬├└│…", "-+|`|~")
_HEADINGS = {
    None: ("STEP", "TEMPLATE", "PODNAME", "DURATION", "MESSAGE"),
    "live": ("STEP", "TEMPLATE", "DURATION", "MESSAGE"),
    "short": ("STEP", "TEMPLATE", "PODNAME", "DURATION", "MESSAGE", "NODENAME"),
    "wide": (
        *("STEP", "TEMPLATE", "PODNAME", "DURATION", "ARTIFACTS", "MESSAGE"),
        *("RESOURCESDURATION", "NODENAME"),
    ),
}
_LONGEST_FOLDED_NAME = 48


class Style(Struct, frozen=True, kw_only=True):
    colour: bool = False
    utf8: bool = True
    shown: Callable[[Node], bool] | None = None
    fold_at: int = 0


def print_workflow(workflow: Workflow, output: str | None, style: Style | None = None) -> None:
    if print_data(workflow, output):
        return
    style = style or Style(colour=text.wants_colour(sys.stdout))
    parts = [] if output == "short" else [text.fields(_header(workflow))]
    if workflow.status.nodes:
        rows = Tree(workflow).rows(shown=style.shown, fold_at=style.fold_at)
        parts.append("\n".join(step_lines(workflow, rows, output, style)))
    sys.stdout.write("\n\n".join(parts) + "\n")


def status_of(workflow: Workflow) -> str:
    phase = workflow.status.phase
    if phase == Phase.RUNNING and is_suspended(workflow):
        return "Running (Suspended)"
    if phase == Phase.FAILED and workflow.spec.shutdown:
        return "Failed (Terminated)"
    return phase or (Phase.PENDING if workflow.metadata.creation_timestamp else "Unknown")


def state_of(node: Node) -> str:
    """A key of MARKS."""
    if awaits_resume(node):
        return SUSPENDED
    return node.phase if node.phase in MARKS else Phase.PENDING


def step_lines(
    workflow: Workflow, rows: Iterable[Row], output: str | None, style: Style
) -> list[str]:
    """The table of steps. It is built a column at a time, since it may have 100,000 rows."""
    rows = list(rows)
    marks = {state: mark if style.utf8 else state for state, (mark, _) in MARKS.items()}
    steps = [_step_cell(row, marks, style) for row in rows]
    nodes = [row.node for row in rows]
    columns = [["STEP", *steps]]
    for heading in _HEADINGS[output][1:]:
        cell = _cell_maker(workflow, heading)
        columns.append([heading] + ["" if node is None else cell(node) for node in nodes])
    padded = []
    for column in columns:
        if not "".join(column).isprintable():
            column = list(map(text.printable, column))
        if column is not columns[-1]:
            width = max(map(len, column)) + 2
            column = list(map(str.ljust, column, repeat(width)))
        padded.append(column)
    lines = list(map(str.rstrip, map("".join, zip(*padded, strict=True))))
    for number, (prefix, node, note) in enumerate(rows, 1):
        if note:  # It runs on under the other columns, and so does not widen its own.
            lines[number] += f" {text.coloured(note, 'dim') if style.colour else note}"
        elif node and style.colour:
            state, line = state_of(node), lines[number]
            mark = text.coloured(marks[state], MARKS[state][1])
            lines[number] = line[: len(prefix)] + mark + line[len(prefix) + len(marks[state]) :]
    return lines


def message_of(node: Node) -> str:
    return node.message or (node.cache_miss and f"Ran because {node.cache_miss}")


def _step_cell(row: Row, marks: dict[str, str], style: Style) -> str:
    prefix, node, note = row
    if node is None:
        cell = f"{prefix}…" if note else ""
        return cell if style.utf8 else cell.translate(_ASCII)
    name = node.display_name or node.name
    if style.fold_at and len(name) > _LONGEST_FOLDED_NAME:
        name = f"{name[: _LONGEST_FOLDED_NAME - 3]}..."
    return f"{prefix if style.utf8 else prefix.translate(_ASCII)}{marks[state_of(node)]} {name}"


def _cell_maker(workflow: Workflow, heading: str) -> Callable[[Node], str]:
    @lru_cache(maxsize=1024)
    def duration(start: str | None, end: str | None) -> str:
        return text.short_duration(text.elapsed(start, end))

    pod = NodeType.POD
    makers: dict[str, Callable[[Node], str]] = {
        "TEMPLATE": lambda n: (
            f"{n.template_ref.name}/{n.template_ref.template}"
            if n.template_ref
            else n.template_name
        ),
        "PODNAME": lambda n: pod_name(workflow.metadata, n) if n.type == pod else "",
        "DURATION": lambda n: duration(n.started_at, n.finished_at) if n.type == pod else "",
        "MESSAGE": message_of,
        "ARTIFACTS": lambda n: ",".join(a.name for a in n.outputs.artifacts) if n.outputs else "",
        "RESOURCESDURATION": lambda n: _resources(n.resources_duration or {}),
        "NODENAME": lambda n: n.host_node_name,
    }
    return makers[heading]


def _header(workflow: Workflow) -> Iterator[tuple[str, object]]:
    metadata, status, spec = workflow.metadata, workflow.status, spec_in_force(workflow)
    unset = "unset (will run with the default ServiceAccount)"
    yield "Name:", metadata.name or metadata.generate_name
    yield "Namespace:", metadata.namespace
    yield (
        "ServiceAccount:",
        spec.service_account_name or ("unset" if workflow.spec.workflow_template_ref else unset),
    )
    yield "Status:", status_of(workflow)
    if (number := tries_of(metadata).number) > 1 or earlier_try(metadata):
        before = f". The one before is {metadata.name}@{number - 1}." if number > 1 else ""
        yield "Try:", f"{number}{', which was retried' * bool(earlier_try(metadata))}{before}"
    if status.message:
        yield "Message:", status.message
    if status.conditions:
        yield "Conditions:", ""
        for condition in status.conditions:
            yield f" {condition.type}", condition.message or condition.status
    yield "Created:", text.moment(metadata.creation_timestamp)
    if status.started_at:
        yield "Started:", text.moment(status.started_at)
    if status.finished_at:
        yield "Finished:", text.moment(status.finished_at)
    if status.started_at:
        yield "Duration:", in_words(text.elapsed(status.started_at, status.finished_at))
    if status.phase == Phase.RUNNING and status.estimated_duration:
        yield "EstimatedDuration:", in_words(status.estimated_duration)
    yield "Progress:", status.progress
    if status.resources_duration:
        yield "ResourcesDuration:", _resources(status.resources_duration)
    outputs = status.outputs or Outputs()
    sections: dict[str, list[tuple[str, str | None]]] = {
        "Parameters:": [(each.name, each.value) for each in spec.arguments.parameters],
        "Output Parameters:": [(each.name, each.value) for each in outputs.parameters],
        "Output Artifacts:": [(each.name, locations.key_of(each)) for each in outputs.artifacts],
    }
    for heading, values in sections.items():
        if values:
            yield heading, ""
            yield from ((f"  {name}:", value) for name, value in values if value is not None)


def _resources(durations: dict[str, int]) -> str:
    units = {"cpu": "1", "memory": "100Mi", "storage": "10Gi", "ephemeral-storage": "10Gi"}
    return ",".join(f"{secs}s*({units.get(name, '1')} {name})" for name, secs in durations.items())

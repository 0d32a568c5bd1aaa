"""Which steps and branches no test reached."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from tiphys.operations.graph import is_hook
from tiphys.operations.written import Written
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.names import template_of, template_scope
from tiphys.spec.object_names import short_name
from tiphys.spec.problems import FieldPath, Problem, printable
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, CronWorkflow, WorkflowTemplate
from tiphys.spec.types.status import Node, NodeType
from tiphys.spec.types.template import Template, WorkflowStep, members_of
from tiphys.spec.validation.references import spec_of
from tiphys.spec.yaml.reading import Document
from tiphys.testing._observers import FinishedRun

# Where a document is, the step within it, and what should have happened to that step.
_Key: TypeAlias = tuple[str, str, str]
_RAN, _CALLED, _TRUE, _FALSE = "never ran", "was never called", "never true", "never false"


class Row(NamedTuple):
    """One step or branch. It is plain data, since pytest-xdist's workers send it."""

    place: str
    line: int
    text: str
    is_branch: bool
    is_reached: bool


class Coverage:
    def __init__(self, covered: Sequence[str] = (), omitted: Sequence[str] = ()) -> None:
        """If there are `covered` files and folders, only they count."""
        self._covered = [Path(each).resolve() for each in covered]
        self._omitted = [Path(each).resolve() for each in omitted]
        self._points: dict[_Key, tuple[Document, FieldPath]] = {}
        self._reached: set[_Key] = set()
        self._merged: list[Row] = []

    def add(self, finished: FinishedRun) -> None:
        for document in filter(self._counts, finished.documents):
            for key, path in _points_of(document):
                self._points.setdefault(key, (document, path))
        self._reached.update(_Tracer(finished).reached())

    def _counts(self, document: Document) -> bool:
        if (name := document.source.name).startswith("<"):
            # It has no file. A Hera object is the project's, while a test's own text is not.
            return name == "<object>" or not self._covered
        is_below = Path(name).resolve().is_relative_to
        is_covered = not self._covered or any(map(is_below, self._covered))
        return is_covered and not any(map(is_below, self._omitted))

    def merge(self, rows: Iterable[Row]) -> None:
        self._merged += rows

    def rows(self) -> list[Row]:
        rows = list(self._merged)
        for key, (document, path) in self._points.items():
            position = document.locate(Problem("", path=path)).position
            is_written = document.source.name not in ("<object>", "<mapping>")
            line = position.line if position and is_written else 0
            is_branch = key[2] in (_TRUE, _FALSE) or key[2].startswith("hook ")
            text = f"{key[1]}: its condition was {key[2]}" if key[2] in (_TRUE, _FALSE) else ""
            text = text or (f"{key[1]}: {key[2]}" if is_branch else f"{key[1]} {key[2]}")
            rows.append(Row(_place_of(document), line, text, is_branch, key in self._reached))
        # Sorting puts a row that was reached after the same row unreached, so it prevails.
        return list({row[:-1]: row for row in sorted(rows)}.values())


def shortfall(rows: list[Row], least: float) -> str:
    return f"That is less than the required {least:g}%." if _percent(rows) < least else ""


def describe(rows: list[Row]) -> list[str]:
    if not rows:
        return ["No test ran a workflow from the files that count."]

    def share(is_branch: bool) -> str:
        own = [row.is_reached for row in rows if row.is_branch == is_branch]
        return f"{sum(own)} of {len(own)}"

    lines = [
        printable(f"{row.place}{f':{row.line}' if row.line else ''}: {row.text}")
        for row in rows
        if not row.is_reached
    ]
    total = f"Reached {share(False)} steps and {share(True)} branches ({int(_percent(rows))}%)."
    return [*lines, total]


def _percent(rows: list[Row]) -> float:
    return 100 * sum(row.is_reached for row in rows) / max(len(rows), 1)


def _place_of(document: Document) -> str:
    name = document.source.name
    return short_name(document.resource.metadata) if name.startswith("<") else os.path.relpath(name)


def _identity(document: Document) -> str:
    # Each object of a Python file is the first document of a text of its own.
    name = short_name(document.resource.metadata)
    return f"{_place_of(document)}#{document.root}#{type(document.resource).__name__}/{name}"


def _points_of(document: Document) -> Iterator[tuple[_Key, FieldPath]]:
    spec = spec_of(document.resource)
    if spec is None:
        return
    owner = _identity(document)
    root = ("spec", "workflowSpec") if isinstance(document.resource, CronWorkflow) else ("spec",)
    # A template that a step calls is covered by that step.
    called = {step.template for template in spec.templates for step in members_of(template)}
    work: list[tuple[Template, str, FieldPath]] = []
    for index, template in enumerate(spec.templates):
        work.append((template, template.name, (*root, "templates", index)))
        if template.name not in called and not members_of(template):
            yield (owner, f"template {template.name}", _CALLED), work[-1][2]
    for template, prefix, at in work:  # It grows by the inline ones.
        for step, inner in _steps_in(template):
            name, path = f"{prefix}.{step.name}", (*at, *inner)
            yield (owner, name, _RAN), path
            if step.when:
                yield from (((owner, name, way), (*path, "when")) for way in (_TRUE, _FALSE))
            for hook in step.hooks:
                yield (owner, name, f"hook {hook} never fired"), (*path, "hooks", hook)
            if step.inline is not None:
                work.append((step.inline, name, (*path, "inline")))


def _steps_in(template: Template) -> Iterator[tuple[WorkflowStep, FieldPath]]:
    for index, task in enumerate(template.dag.tasks if template.dag else ()):
        yield task, ("dag", "tasks", index)
    for index, group in enumerate(template.steps or ()):
        yield from ((step, ("steps", index, at)) for at, step in enumerate(group))


class _Tracer:
    """From each node back to the document, the template and the step that it came from."""

    def __init__(self, finished: FinishedRun) -> None:
        self._nodes = finished.workflow.status.nodes
        self._written = Written(finished.workflow)
        self._scopes = {
            template_scope(resource.metadata.name, not resource.namespaced): _identity(each)
            for each in finished.documents
            if isinstance(resource := each.resource, WorkflowTemplate | ClusterWorkflowTemplate)
        }
        self._own = self._inherited = _identity(finished.chosen)
        self._own_names = {template.name for template in finished.workflow.spec.templates}
        if reference := finished.workflow.spec.workflow_template_ref:
            scope = template_scope(reference.name, reference.cluster_scope)
            self._inherited = self._scopes.get(scope, self._own)

    def reached(self) -> Iterator[_Key]:
        for node in self._nodes.values():
            has_run = node.type != NodeType.SKIPPED
            if has_run and template_of(node):
                yield self._owner(node), f"template {template_of(node)}", _CALLED
            if node.type == NodeType.STEP_GROUP or (step := self._step(node)) is None:
                continue
            if is_hook(node):
                hook = node.name.rpartition(".")[2].partition("(")[0]
                yield *step, f"hook {'exit' if hook == 'onExit' else hook} never fired"
            elif has_run and node.type != NodeType.TASK_GROUP:
                yield from ((*step, _RAN), (*step, _TRUE))
            elif cause_of(node).reason == Reason.WHEN:
                yield *step, _FALSE

    def _owner(self, node: Node) -> str:
        scope = node.template_scope
        if reference := node.template_ref:
            scope = template_scope(reference.name, reference.cluster_scope)
        own = self._own if node.template_name in self._own_names else self._inherited
        return self._scopes.get(scope, own)

    def _step(self, node: Node) -> tuple[str, str] | None:
        step = self._written.step_of(node)
        if step is None:
            return None
        boundary = self._nodes[node.boundary_id]
        named = template_of(boundary)
        outer = (self._owner(boundary), named) if named else self._step(boundary)
        return (outer[0], f"{outer[1]}.{step.name}") if outer else None

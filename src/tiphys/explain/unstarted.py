"""Steps that have no node yet. They exist only in the template, so they are found from there."""

from collections.abc import Iterator
from typing import NamedTuple

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.values.items import list_items
from tiphys.engine.values.slots import Slots
from tiphys.explain.indexed_run import IndexedRun
from tiphys.explain.variables import values_in
from tiphys.expressions.tags import substitute
from tiphys.operations.graph import is_hook
from tiphys.operations.written import is_attempt
from tiphys.spec.types.status import FINISHED, Node, NodeType
from tiphys.spec.types.template import Template, WorkflowStep


class Unstarted(NamedTuple):
    boundary: Node
    step: WorkflowStep
    needs: tuple[str, ...]  # The tasks that have yet to end, or the steps of the group under way.
    awaited: tuple[Node, ...]  # Those of them that have nodes.
    items: int | None = 0  # For a loop that has begun: how many are left, if that is known.


def unstarted_in(run: IndexedRun, boundary: Node) -> Iterator[Unstarted]:
    template = run.written.template_of(boundary)
    if template is not None and template.dag is not None:
        yield from _tasks(run, boundary, template)
    elif template is not None:
        yield from _steps(run, boundary, template)


def path_of_unstarted(run: IndexedRun, unstarted: Unstarted) -> str:
    is_top = unstarted.boundary.name == run.workflow.metadata.name
    return ("" if is_top else f"{run.path(unstarted.boundary)}.") + unstarted.step.name


def _tasks(run: IndexedRun, dag: Node, template: Template) -> Iterator[Unstarted]:
    graph = run.graph(template)
    if graph is None:
        return
    nodes = {name: run.named.get(f"{dag.name}.{name}") for name in graph.position}
    # A task has not ended, for its followers, until its hooks have.
    hooks: dict[str, list[Node]] = {}
    for member in run.members(dag):
        if is_hook(member) and member.phase not in FINISHED:
            step = run.written.step_of(member)
            hooks.setdefault(step.name if step else "", []).append(member)
    for name, node in nodes.items():
        task = graph.tasks[name]
        if node is None or (node.started_at is None and node.phase not in FINISHED):
            needs = tuple(n for n in graph.needs[name] if not _has_ended(nodes[n]) or n in hooks)
            awaited = (each for n in needs for each in (nodes[n], *hooks.get(n, ())))
            yield Unstarted(dag, task, needs, tuple(n for n in awaited if n and not _has_ended(n)))
        elif node.type == NodeType.TASK_GROUP and node.phase not in FINISHED:
            begun = sum(not is_hook(item) for item in run.members(node))
            yield from _rest_of_loop(run, dag, task, begun)


def _steps(run: IndexedRun, boundary: Node, template: Template) -> Iterator[Unstarted]:
    needs: tuple[str, ...] = ()
    awaited: tuple[Node, ...] = ()
    for index, steps in enumerate(template.steps or ()):
        group = run.named.get(f"{boundary.name}[{index}]")
        if group is not None and group.phase in FINISHED:
            continue
        begun: dict[str, int] = {}
        for member in run.members(group) if group else ():
            step = run.written.step_of(member)
            if step and member.started_at and not is_hook(member) and not is_attempt(member):
                begun[step.name] = begun.get(step.name, 0) + 1
        for step in steps:
            if step.name not in begun:
                yield Unstarted(boundary, step, needs, awaited)
            elif step.has_loop and f"{boundary.name}[{index}].{step.name}" not in run.named:
                yield from _rest_of_loop(run, boundary, step, begun[step.name])
        if not needs:
            needs, awaited = tuple(step.name for step in steps), (group,) if group else ()


def _rest_of_loop(
    run: IndexedRun, boundary: Node, step: WorkflowStep, begun: int
) -> Iterator[Unstarted]:
    source = WorkflowStep(with_param=step.with_param, with_sequence=step.with_sequence)
    try:
        filled = Slots(source).fill(lambda t: substitute(t, values_in(run, boundary, t)))
        left = len(step.with_items or list_items(filled)) - begun
    except AUTHOR_ERRORS:
        yield Unstarted(boundary, step, (), (), None)
        return
    if left > 0:
        yield Unstarted(boundary, step, (), (), left)


def _has_ended(node: Node | None) -> bool:
    return node is not None and (node.phase in FINISHED or bool(node.daemoned))

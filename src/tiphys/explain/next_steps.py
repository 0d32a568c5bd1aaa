"""What resuming would start: the steps that wait for a Suspend node, or for a whole workflow.

It supposes that whatever has yet to end succeeds, so it leaves out the handlers of failures.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import Struct, structs

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.task_results import may_start
from tiphys.engine.values.results import Result
from tiphys.explain.indexed_run import IndexedRun
from tiphys.explain.unstarted import unstarted_in
from tiphys.explain.variables import values_in
from tiphys.expressions.tags import substitute
from tiphys.operations.graph import is_hook
from tiphys.operations.stored_run import BOUNDARIES, GROUPS
from tiphys.operations.written import calls_of_workflow, group_index
from tiphys.spec.types.status import FINISHED, Node, NodeType, Phase
from tiphys.spec.types.template import DAGTask, Template, WorkflowStep, hook_calls


class NextStep(Struct, rename="camel"):
    name: str
    template: str
    # What it must also wait for. With nothing, it starts at once.
    after: list[str]
    # These have the values that are known by now, and tags for the others.
    when: str = ""
    arguments: dict[str, str] = {}
    is_loop: bool = False
    is_approval: bool = False


def after_gate(run: IndexedRun, gate: Node) -> Iterator[NextStep]:
    """The nearest first. A template's end lets the steps after its caller go on, and so upward."""
    node, seen = gate, {gate.id}
    # What else must come before `node` ends.
    after = ["the workflow is resumed"] if run.workflow.spec.suspend else []
    while (holder := run.holder(node)) and holder.id not in seen:
        seen.add(holder.id)
        boundary = run.nodes.get(node.boundary_id, holder)
        is_step = holder.type in (NodeType.STEP_GROUP, NodeType.DAG) and not is_hook(node)
        if is_step and (step := run.written.step_of(node)):
            yield from _hooks(run, boundary, step, after)
        held = [_describe(run, boundary, each, after) for each in _held_back(run, holder)]
        yield from held
        if holder.type in GROUPS:
            after = [*after, *_unfinished(run, holder, node), *(each.name for each in held)]
        elif holder.type == NodeType.STEPS and (index := group_index(node)) is not None:
            for group in _groups(run, holder)[index + 1 :]:
                yield from (_describe(run, holder, step, after) for step in group)
                after = [_path(run, holder, step.name) for step in group] or after
        elif holder.type == NodeType.DAG:
            tasks = list(_tasks_after(run, holder, node, after))
            yield from tasks
            awaited = {name for task in tasks for name in task.after}
            ends = [task.name for task in (*held, *tasks)] or after
            after = [n for n in (*ends, *_unfinished(run, holder, node)) if n not in awaited]
        node = holder
    if not is_hook(node):
        yield from _exit_handler(run, after)


def after_suspension(run: IndexedRun) -> Iterator[NextStep]:
    """For `spec.suspend`: all that has not started, in the templates that have."""
    name = run.workflow.metadata.name
    root = run.named.get(name)
    if root is None or root.started_at is None:
        root = Node(name=name, template_name=run.spec.entrypoint)
    template = run.written.template_of(root)
    if not root.id and not (template and (template.steps or template.dag)):
        reference = run.workflow.spec.workflow_template_ref
        entrypoint = root.template_name or (reference.name if reference else "")
        yield NextStep(entrypoint, entrypoint, [])
    open_ones = (n for n in run.nodes.values() if n.type in BOUNDARIES and n.phase not in FINISHED)
    for boundary in open_ones if root.id else [root]:
        for unstarted in unstarted_in(run, boundary):
            after = [_path(run, boundary, need) for need in unstarted.needs]
            yield _describe(run, boundary, unstarted.step, after)
    if f"{name}.onExit" not in run.named:
        yield from _exit_handler(run, ["all other steps"])


def _tasks_after(run: IndexedRun, dag: Node, node: Node, after: list[str]) -> Iterator[NextStep]:
    graph = run.graph(run.written.template_of(dag))
    if graph is None or (own := run.written.step_of(node)) is None:
        return
    results = run.tasks_in(dag, graph)
    unfinished = {name for name in graph.position if not _has_ended(results.get(name))}
    waiting = {own.name}  # It, and all that waits for it.
    for name in graph.position:
        if name not in unfinished:
            continue
        task, begun = graph.tasks[name], results.get(name)
        is_omitted = not (begun and begun.node.started_at) and not _would_start(task, results)
        ended = Node(phase=Phase.OMITTED if is_omitted else Phase.SUCCEEDED)
        results[name] = Result(task, ended, [ended] if task.has_loop and not is_omitted else None)
        if name != own.name and waiting.intersection(graph.needs[name]):
            waiting.add(name)
            needs = [need for need in graph.needs[name] if need in unfinished]
            others = [_path(run, dag, need) for need in needs if need != own.name]
            if not is_omitted:
                yield _describe(run, dag, task, after + others if own.name in needs else others)


def _would_start(task: DAGTask, results: dict[str, Result]) -> bool:
    with suppress(*AUTHOR_ERRORS):
        return may_start(task, results)
    return False


def _has_ended(task: Result | None) -> bool:
    return task is not None and (task.node.phase in FINISHED or bool(task.node.daemoned))


def _held_back(run: IndexedRun, holder: Node) -> list[WorkflowStep]:
    """The steps, or the rest of a loop, that wait only for a place under `parallelism`."""
    boundary = run.nodes.get(holder.boundary_id) if holder.type in GROUPS else holder
    if boundary is None or holder.type not in (*GROUPS, NodeType.DAG):
        return []
    loop = run.written.step_of(holder) if holder.type == NodeType.TASK_GROUP else None
    ready = [each for each in unstarted_in(run, boundary) if not each.needs]
    if holder.type == NodeType.DAG:
        return [each.step for each in ready if each.items == 0]
    return [each.step for each in ready if loop is None or each.step.name == loop.name]


def _hooks(
    run: IndexedRun, boundary: Node, step: WorkflowStep, after: list[str]
) -> Iterator[NextStep]:
    on_exit = structs.replace(step, hooks={k: v for k, v in step.hooks.items() if k == "exit"})
    for call in hook_calls(on_exit):
        yield _describe(run, boundary, structs.replace(call, name=f"{step.name}.onExit"), after)


def _exit_handler(run: IndexedRun, after: list[str]) -> Iterator[NextStep]:
    root = Node(name=run.workflow.metadata.name)
    for step in _hooks(run, root, calls_of_workflow(run.spec)[0], after):
        yield structs.replace(step, name="onExit")


def _groups(run: IndexedRun, boundary: Node) -> list[list[WorkflowStep]]:
    template = run.written.template_of(boundary)
    return (template and template.steps) or []


def _unfinished(run: IndexedRun, holder: Node, but: Node) -> list[str]:
    members: Iterable[Node] = run.members(holder)
    others = (each for each in members if each is not but and not each.daemoned)
    return sorted(run.path(each) for each in others if each.phase not in FINISHED)


def _path(run: IndexedRun, boundary: Node, step: str) -> str:
    is_top = boundary.name == run.workflow.metadata.name
    return step if is_top else f"{run.path(boundary)}.{step}"


def _describe(run: IndexedRun, boundary: Node, step: WorkflowStep, after: list[str]) -> NextStep:
    template = run.written.called_by(step, run.written.scope_in(boundary))[0]
    reference = step.template_ref
    given = (each for each in step.arguments.parameters if each.value is not None)
    return NextStep(
        _path(run, boundary, step.name),
        f"{reference.name}/{reference.template}" if reference else step.template,
        after,
        _filled(run, boundary, step.when),
        {each.name: _filled(run, boundary, each.value or "") for each in given},
        step.has_loop,
        _is_approval(template),
    )


def _is_approval(template: Template | None) -> bool:
    return template is not None and template.suspend is not None and not template.suspend.duration


def _filled(run: IndexedRun, owner: Node, text: str) -> str:
    with suppress(*AUTHOR_ERRORS):
        return substitute(text, values_in(run, owner, text))
    return text

"""The earlier steps that may be behind a failure, since the step that failed read their outcome."""

from collections.abc import Iterable

from msgspec import structs

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.forgiveness import was_daemon
from tiphys.engine.task_graph import depends_of
from tiphys.engine.values.mentions import outcomes_read_by
from tiphys.operations.graph import reach
from tiphys.operations.stored_run import StoredRun
from tiphys.operations.written import steps_of_group
from tiphys.spec.types.status import Node, NodeType, Phase
from tiphys.spec.types.template import DAGTask, WorkflowStep


def read_by_failures(run: StoredRun, boundary: Node) -> list[Node]:
    """The steps whose outcomes led to its failure, directly or through other steps."""
    template = run.written.template_of(boundary)
    if template is None:
        return []
    steps = run.written.members(template)
    nodes = [(run.written.step_of(node), node) for node in run.steps_in(boundary)]
    culprits = run.unforgiven(boundary)
    readers = {step.name for step in map(run.written.step_of, culprits) if step}
    for group in (each for each in culprits if each.type == NodeType.STEP_GROUP):
        failed = filter(None, map(run.written.step_of, run.unforgiven(group)))
        # A group that could not resolve one of its steps has none.
        named = list(failed) or steps_of_group(template, group)
        readers.update(step.name for step in named)

    def read_by(name: str) -> Iterable[str]:
        step = steps.get(name)
        if step is None:
            return ()
        call = structs.replace(step, hooks={})
        return (*outcomes_read_by(call), *_failures_awaited_by(run, step, boundary))

    first = [name for reader in readers for name in read_by(reader)]
    read = reach(first if culprits else outcomes_read_by(template.outputs), read_by)
    return [node for step, node in nodes if step and step.name in read]


def _failures_awaited_by(run: StoredRun, step: WorkflowStep, dag: Node) -> list[str]:
    """The tasks that it depends on, if their success would have decided it otherwise."""
    graph = run.graph(run.written.template_of(dag))
    if graph is None or not isinstance(step, DAGTask) or not step.depends:
        return []
    own = run.step_named(dag, step.name)
    needs = {name: run.step_named(dag, name) for name in graph.needs[step.name]}

    def holds(name: str, result: str) -> bool:
        node = needs[name]
        if node is None or node.phase in (Phase.SKIPPED, Phase.OMITTED):
            return node is not None and (result or Phase.SKIPPED) == node.phase
        well = ("", "Daemoned") if was_daemon(node) else ("", "Succeeded", "AnySucceeded")
        return result in well

    try:
        would_run = depends_of(step).evaluate(holds)
    except AUTHOR_ERRORS:
        return []
    was_omitted = own is not None and own.phase == Phase.OMITTED
    has_omitted = any(node and node.phase == Phase.OMITTED for node in needs.values())
    return list(needs) if would_run == was_omitted or has_omitted else []

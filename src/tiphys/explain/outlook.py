"""The failures that decide a workflow: they failed it, or will even if all else goes well."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import structs

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.task_results import may_start
from tiphys.engine.values.results import Result
from tiphys.explain.failures import failed_roots, own_failures
from tiphys.explain.indexed_run import IndexedRun
from tiphys.operations.stored_run import BOUNDARIES, GROUPS
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, UNSUCCESSFUL, Node, NodeType, Phase


def decisive_failures(workflow: Workflow) -> list[Node]:
    """In the order of `why`. A failure that may yet be retried or handled is not among them."""
    status = workflow.status
    has_failures = any(node.phase in UNSUCCESSFUL for node in status.nodes.values())
    if status.phase == Phase.SUCCEEDED or not has_failures:
        return []
    nodes = {
        key: node if node.phase in FINISHED else structs.replace(node)
        for key, node in status.nodes.items()
    }
    copy = structs.replace(workflow, status=structs.replace(status, nodes=nodes))
    run = IndexedRun(copy, 0, None)
    if status.phase not in UNSUCCESSFUL:
        for node in reversed(list(_unfinished(run))):
            node.phase = _best_ending(run, node)
            node.message, node.cause = "", None
    found = (node for node, _ in own_failures(run, failed_roots(run)))
    # What a stop cut short says the least.
    return sorted(found, key=lambda node: cause_of(node).reason == Reason.SHUTDOWN)


def _unfinished(run: IndexedRun) -> Iterator[Node]:
    """Each comes before those that it holds."""
    work, seen = list(run.roots), set()
    while work:
        if (node := work.pop()).id not in seen and node.phase not in FINISHED:
            seen.add(node.id)
            yield node
            work += run.members(node)


def _best_ending(run: IndexedRun, node: Node) -> str:
    if node.type not in (*BOUNDARIES, *GROUPS):
        return Phase.SUCCEEDED  # So too a retry, whose next attempt may succeed.
    if node.type == NodeType.DAG:
        _add_tasks_to_come(run, node)
    return Phase.FAILED if run.unforgiven(node) else Phase.SUCCEEDED


def _add_tasks_to_come(run: IndexedRun, dag: Node) -> None:
    if (graph := run.graph(run.written.template_of(dag))) is None:
        return
    results = run.tasks_in(dag, graph)
    for name in graph.position:
        if name in results:
            continue
        task, node = graph.tasks[name], Node(name=f"{dag.name}.{name}", phase=Phase.OMITTED)
        with suppress(*AUTHOR_ERRORS):
            if may_start(task, results):
                node.phase = Phase.SUCCEEDED
        run.named[node.name] = node
        results[name] = Result(task, node, [node] if task.has_loop else None)

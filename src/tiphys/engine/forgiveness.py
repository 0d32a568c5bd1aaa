"""Which failures a Steps or DAG template gets past, and which fail it.

The engine, `why` and a retry all ask here.
"""

from collections.abc import Iterable, Iterator, Mapping

from tiphys.engine.task_graph import TaskGraph
from tiphys.engine.values.results import Result
from tiphys.spec.types.status import COMPLETED, UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import WorkflowStep


def _continues_on(step: WorkflowStep, phase: str) -> bool:
    wish = step.continue_on
    if wish is None:
        return False
    return wish.failed if phase == Phase.FAILED else phase == Phase.ERROR and wish.error


def is_unforgiven(step: WorkflowStep, node: Node) -> bool:
    return node.phase in UNSUCCESSFUL and not _continues_on(step, node.phase)


def was_daemon(node: Node) -> bool:
    """It became ready, and so let the steps after it go on. Only such a node has an address."""
    return bool(node.pod_ip)


def unforgiven_in(task: Result) -> Node | None:
    """A loop has one phase for all its items, which `continueOn` may cover while not theirs."""
    items = task.items if task.items and task.node.type == NodeType.TASK_GROUP else ()
    return next((node for node in (task.node, *items) if is_unforgiven(task.step, node)), None)


def failures_of_dag(
    graph: TaskGraph, tasks: Mapping[str, Result], targets: Iterable[str]
) -> Iterator[Node]:
    """The failures that reach a target, through tasks that did not run, and the lost daemons.

    So a failure is forgiven by its own `continueOn`, or by a task that ran after it all the same.
    """
    work, seen = list(targets)[::-1], set()
    while work:
        if (name := work.pop()) in seen:
            continue
        seen.add(name)
        task = tasks.get(name)
        if task is None or not (task.node.phase in COMPLETED or task.node.daemoned):
            work.extend(reversed(graph.needs[name]))
        elif failure := unforgiven_in(task):
            yield failure
    # The tasks that ran after a daemon did so before it failed, which makes up for nothing.
    for task in tasks.values():
        for node in task.items or (task.node,):
            if was_daemon(node) and is_unforgiven(task.step, node):
                yield node

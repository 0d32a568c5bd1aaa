"""A stored workflow's nodes beside its templates: what holds what, what follows, and what failed.

Nothing here recurses, and all of it ends on nodes with cycles or with edges that lead nowhere.
"""

from collections.abc import Iterable, Iterator

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.forgiveness import failures_of_dag, is_unforgiven, was_daemon
from tiphys.engine.task_graph import TaskGraph
from tiphys.engine.values.results import Result
from tiphys.operations.graph import attempts_of, children_named, holders_of, is_hook, reach
from tiphys.operations.written import Written, group_index, is_attempt
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType, is_cache_hit
from tiphys.spec.types.template import Template

BOUNDARIES = (NodeType.STEPS, NodeType.DAG)
GROUPS = (NodeType.STEP_GROUP, NodeType.TASK_GROUP)


def has_steps(node: Node) -> bool:
    """Its outcome is that of the steps in it. A cache hit has none, whatever its template."""
    return not is_cache_hit(node) and node.type in (*BOUNDARIES, *GROUPS, NodeType.RETRY)


class StoredRun:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.nodes = workflow.status.nodes
        self.written = Written(workflow)
        self.spec = self.written.spec
        self.named = {node.name: node for node in self.nodes.values()}
        self._holders = holders_of(self.nodes)
        self._members: dict[str, list[Node]] = {}
        for member, holder in self._holders.items():
            self._members.setdefault(holder, []).append(self.nodes[member])
        self._steps: dict[str, dict[str, Node]] = {}
        self._graphs: dict[int, TaskGraph | None] = {}

    def holder(self, node: Node) -> Node | None:
        return self.nodes.get(self._holders.get(node.id, ""))

    def members(self, node: Node) -> list[Node]:
        """What it directly contains. A step's hook lies beside the step."""
        return self._members.get(node.id, [])

    def with_holders(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, lambda key: [self._holders[key]] if key in self._holders else [])

    def ids_within(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, lambda key: (each.id for each in self._members.get(key, ())))

    def with_contents(self, node: Node) -> list[Node]:
        return [self.nodes[key] for key in sorted(self.ids_within([node.id]))]

    def steps_in(self, boundary: Node) -> Iterator[Node]:
        """Its members, and those of its groups."""
        for member in self.members(boundary):
            yield member
            if member.type in GROUPS:
                yield from self.members(member)

    def step_named(self, boundary: Node, step: str) -> Node | None:
        """A loop in a steps template has no node of its own."""
        if boundary.id not in self._steps:
            found = (each for each in self.steps_in(boundary) if each.type != NodeType.STEP_GROUP)
            start = len(boundary.name)
            self._steps[boundary.id] = {each.name[start:].partition(".")[2]: each for each in found}
        return self._steps[boundary.id].get(step)

    def attempts(self, retry: Node) -> list[Node]:
        return attempts_of(self.nodes, retry)

    def superseded(self) -> set[str]:
        """All that lies in an attempt which a later one replaced."""
        retries = (node for node in self.nodes.values() if node.type == NodeType.RETRY)
        return self.ids_within(each.id for node in retries for each in self.attempts(node)[:-1])

    def hooks(self, node: Node) -> list[Node]:
        named = children_named(self.nodes, node, f"{node.name}.hooks.", f"{node.name}.onExit")
        return [each for each in named if is_hook(each) and each.type != NodeType.CONTAINER]

    def graph(self, template: Template | None) -> TaskGraph | None:
        if template is None or template.dag is None:
            return None
        if id(template) not in self._graphs:
            target = "" if "{{" in template.dag.target else template.dag.target
            try:
                self._graphs[id(template)] = TaskGraph(template.dag.tasks, target)
            except AUTHOR_ERRORS:
                self._graphs[id(template)] = None
        return self._graphs[id(template)]

    def followers(self, node: Node) -> list[Node]:
        """The tasks that depend on a task, or the group after a group."""
        boundary = self.holder(node)
        if boundary is None or boundary.type not in BOUNDARIES or is_hook(node):
            return []
        own = node.name.removeprefix(boundary.name)
        if (index := group_index(node)) is not None:
            names = [f"[{index + 1}]"]
        elif graph := self.graph(self.written.template_of(boundary)):
            names = [f".{name}" for name in graph.followers.get(own[1:], ())]
        else:  # With no template to say, any task may depend on it.
            return [each for each in self.members(boundary) if each is not node]
        return [found for name in names if (found := self.named.get(boundary.name + name))]

    def unforgiven(self, node: Node) -> list[Node]:
        """The steps in it that failed it. There are none if the failure is its own."""
        if node.type == NodeType.RETRY:
            return [last for last in self.attempts(node)[-1:] if last.phase in UNSUCCESSFUL]
        boundary = self.nodes.get(node.boundary_id) if node.type in GROUPS else node
        template = self.written.template_of(boundary) if boundary else None
        failed = [each for each in self.steps_in(node) if each.phase in UNSUCCESSFUL]
        if template is None or template.fail_fast:
            return failed
        # A hook that runs and fails does not fail its step. One that cannot start does.
        found = [each for each in failed if is_hook(each) and each.type == NodeType.SKIPPED]
        steps = [each for each in failed if not is_hook(each)]
        if graph := self.graph(template if node.type == NodeType.DAG else None):
            found += failures_of_dag(graph, self.tasks_in(node, graph), graph.targets)
        elif node.type == NodeType.STEPS:
            found += [each for each in steps if each.type in GROUPS or self._is_lost_daemon(each)]
        else:
            found += steps if node.type == NodeType.TASK_GROUP else filter(self._counts, steps)
        return list({each.id: each for each in found}.values())

    def _is_lost_daemon(self, node: Node) -> bool:
        return was_daemon(node) and self._counts(node)

    def _counts(self, node: Node) -> bool:
        step = self.written.step_of(node)
        return step is None or is_unforgiven(step, node)

    def tasks_in(self, dag: Node, graph: TaskGraph) -> dict[str, Result]:
        tasks = {}
        for name in graph.position:
            if node := self.named.get(f"{dag.name}.{name}"):
                items = [m for m in self.members(node) if not is_hook(m) and not is_attempt(m)]
                is_loop = node.type == NodeType.TASK_GROUP
                tasks[name] = Result(graph.tasks[name], node, items if is_loop else None)
        return tasks

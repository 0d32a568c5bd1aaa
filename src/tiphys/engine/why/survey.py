"""The indexes over one stored workflow that every answer uses. They are built once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.operations.graph import holders_of, is_hook
from tiphys.engine.operations.written import Written, path_of
from tiphys.engine.task_graph import TaskGraph
from tiphys.engine.why.answer import Cause, Kind
from tiphys.spec.kinds import Workflow
from tiphys.spec.names import pod_name
from tiphys.spec.status import FINISHED, Node, NodeType
from tiphys.spec.template import Template

_NAMES_LISTED = 5


class Survey:
    def __init__(self, workflow: Workflow, now: float, others: Sequence[Workflow] | None) -> None:
        self.workflow = workflow
        self.now = now
        self.others = others
        self.nodes = workflow.status.nodes
        self.written = Written(workflow)
        self.spec = self.written.spec
        self.named = {node.name: node for node in self.nodes.values()}
        self._members: dict[str, list[Node]] = {}
        for member, holder in holders_of(self.nodes).items():
            self._members.setdefault(holder, []).append(self.nodes[member])
        self._graphs: dict[int, TaskGraph | None] = {}

    def members(self, node: Node) -> list[Node]:
        """What it directly contains."""
        return self._members.get(node.id, [])

    def attempts(self, retry: Node) -> list[Node]:
        children = (self.nodes.get(child) for child in retry.children or ())
        return [each for each in children if each and each.name.startswith(retry.name + "(")]

    @cached_property
    def roots(self) -> list[Node]:
        """The entrypoint, then the workflow's hooks and its exit handler."""
        name = self.workflow.metadata.name
        hooks = [
            node
            for node in self.nodes.values()
            if not node.boundary_id and is_hook(node) and not node.name.endswith(")")
        ]
        found = [self.named.get(name), *hooks, self.named.get(f"{name}.onExit")]
        return list({node.id: node for node in found if node}.values())

    @cached_property
    def active_pods(self) -> list[Node]:
        return [
            node
            for node in self.nodes.values()
            if node.type == NodeType.POD and is_active(node) and not node.synchronization_status
        ]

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

    def path(self, node: Node) -> str:
        return path_of(self.workflow, node)

    def listed(self, nodes: Sequence[Node]) -> str:
        return listed([self.path(node) for node in nodes[:_NAMES_LISTED]], len(nodes))

    def cause(
        self, node: Node | None, kind: Kind, summary: str, details: Iterable[str] = ()
    ) -> Cause:
        return Cause(
            kind=kind,
            name=self.path(node) if node else self.workflow.metadata.name,
            node_id=node.id if node else "",
            summary=summary,
            details=[line for line in details if line],
        )

    def with_log(self, cause: Cause, node: Node, container: str = "main") -> Cause:
        if node.type == NodeType.CONTAINER and (pod := self.nodes.get(node.boundary_id)):
            node, container = pod, node.name.removeprefix(f"{pod.name}.")
        if node.type == NodeType.POD:
            cause.pod, cause.container = pod_name(self.workflow.metadata, node), container
        return cause


def is_active(node: Node) -> bool:
    return node.phase not in FINISHED and node.started_at is not None


def listed(names: Sequence[str], total: int = 0) -> str:
    """Such as "a, b and 7 more"."""
    shown = list(names[:_NAMES_LISTED])
    if (rest := max(total, len(names)) - len(shown)) > 0:
        shown.append(f"{rest:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

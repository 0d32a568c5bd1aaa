"""The indexes over one stored workflow that every answer uses. They are built once."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from tiphys.explain.answer import Finding, Kind
from tiphys.operations.graph import is_hook
from tiphys.operations.stored_run import StoredRun
from tiphys.operations.written import NAMES_LISTED, listed, path_of
from tiphys.spec.names import pod_name
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node, NodeType


class IndexedRun(StoredRun):
    def __init__(self, workflow: Workflow, now: float, others: Sequence[Workflow] | None) -> None:
        super().__init__(workflow)
        self.now = now
        self.others = others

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

    def path(self, node: Node) -> str:
        return path_of(self.workflow, node)

    def listed(self, nodes: Sequence[Node]) -> str:
        return listed([self.path(node) for node in nodes[:NAMES_LISTED]], len(nodes))

    def finding(
        self, node: Node | None, kind: Kind, summary: str, details: Iterable[str] = ()
    ) -> Finding:
        return Finding(
            kind=kind,
            name=self.path(node) if node else self.workflow.metadata.name,
            node_id=node.id if node else "",
            summary=summary,
            details=[line for line in details if line],
        )

    def with_log(self, finding: Finding, node: Node, container: str = "main") -> Finding:
        if node.type == NodeType.CONTAINER and (pod := self.nodes.get(node.boundary_id)):
            node, container = pod, node.name.removeprefix(f"{pod.name}.")
        if node.type == NodeType.POD:
            finding.pod, finding.container = pod_name(self.workflow.metadata, node), container
        return finding


def is_active(node: Node) -> bool:
    return node.phase not in FINISHED and node.started_at is not None

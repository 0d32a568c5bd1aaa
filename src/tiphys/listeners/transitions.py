"""A Listener that turns saved states into changes of phase."""

from collections.abc import Collection

from msgspec import Struct

from tiphys.ports.listener import Listener
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node


class _Phases(Struct):
    workflow: str
    nodes: dict[str, str]


class TransitionListener(Listener):
    """Override the two hooks. What was already so when a workflow was loaded is no change."""

    def __init__(self) -> None:
        self._phases: dict[str, _Phases] = {}

    def workflow_entered(self, workflow: Workflow, before: str) -> None:
        """The workflow's phase was `before`, and is another now."""

    def node_entered(self, workflow: Workflow, node: Node, before: str) -> None:
        """Likewise for a node. `before` is "" for a new one."""

    def loaded(self, workflow: Workflow) -> None:
        nodes = {node_id: node.phase for node_id, node in workflow.status.nodes.items()}
        self._phases[workflow.metadata.uid] = _Phases(workflow.status.phase, nodes)

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        known = self._phases.setdefault(workflow.metadata.uid, _Phases("", {}))
        for node_id in changed_nodes:
            node = workflow.status.nodes.get(node_id)
            if node is not None and (before := known.nodes.get(node_id, "")) != node.phase:
                known.nodes[node_id] = node.phase
                self.node_entered(workflow, node, before)
        if (before := known.workflow) != workflow.status.phase:
            known.workflow = workflow.status.phase
            self.workflow_entered(workflow, before)

    def left(self, workflow: ObjectMeta) -> None:
        self._phases.pop(workflow.uid, None)

"""What the dialog of a retry offers and shows."""

from tiphys.operations.written import is_attempt, path_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, STEP_TYPES, Node, NodeType

_PARTS = (NodeType.STEP_GROUP, NodeType.CONTAINER)
_WORKING = {*STEP_TYPES, NodeType.SUSPEND, NodeType.RETRY}


def starts_in(workflow: Workflow) -> list[dict[str, str]]:
    """The steps that a retry may begin from."""
    return [{"id": node.id, "label": path_of(workflow, node)} for node in _steps(workflow)]


def steps_reopened(before: Workflow, after: Workflow) -> list[str]:
    """The paths of the steps that had run, and whose results a retry has not kept."""
    kept = {key for key, node in after.status.nodes.items() if node.phase in FINISHED}
    lost = (node for node in _steps(before) if node.type in _WORKING and node.id not in kept)
    return [path_of(before, node) for node in lost]


def _steps(workflow: Workflow) -> list[Node]:
    nodes = (
        n for n in workflow.status.nodes.values() if n.type not in _PARTS and not is_attempt(n)
    )
    return sorted(nodes, key=lambda node: node.started_at or "")

"""The changes of phase that the engine may make to a node.

A node moves from Pending through Running to a final phase, and may skip a stage. It goes back to
Pending only to wait for a lock, or when its pod is started again. Nothing leaves a final phase: a
recorded result is final, and only a retry, between two runs, removes or reopens a node.
"""

from tiphys.spec.types.status import FINISHED, Node, Phase

# For each phase, those that may come next.
TRANSITIONS: dict[str, frozenset[str]] = {
    Phase.PENDING: FINISHED | {Phase.RUNNING},
    # A loop's node, and one that `depends` decides, is made Running and may turn out not to run.
    Phase.RUNNING: FINISHED | {Phase.PENDING},
    **dict.fromkeys(FINISHED, frozenset()),
}


def check_change(node: Node, phase: str) -> None:
    """A breach is a fault in Tiphys, and ends the workflow before it is stored as a result."""
    # Another program may have stored a node with no phase, which counts as Pending.
    allowed = TRANSITIONS.get(node.phase, FINISHED | {Phase.PENDING, Phase.RUNNING})
    if phase != node.phase and phase not in allowed:
        raise AssertionError(f"node {node.name} cannot go from {node.phase} to {phase}")

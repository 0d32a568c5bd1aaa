"""Finished workflows written as tables, with IDs that are not the hashes of their names."""

from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeFlag, WorkflowStatus


def finished(table, phase="Failed"):
    """Each line has a node's name, type, phase and boundary ("-" for none), then its children."""
    nodes = {}
    for line in table.strip().splitlines():
        name, kind, node_phase, boundary, *children = line.split()
        nodes[f"id:{name}"] = Node(
            id=f"id:{name}",
            name=name,
            display_name=name.rpartition(".")[2],
            type=kind,
            phase=node_phase,
            boundary_id="" if boundary == "-" else f"id:{boundary}",
            children=[f"id:{child}" for child in children] or None,
            node_flag=NodeFlag(hooked=True) if name.endswith(".onExit") else None,
            finished_at=None if node_phase == "Running" else "2026-01-01T00:00:00Z",
        )
    labels = {keys.PHASE: phase, keys.COMPLETED: "true", "team": "a"}
    return Workflow(
        metadata=ObjectMeta(name="w", namespace="ns", uid="u", labels=labels),
        status=WorkflowStatus(phase=phase, nodes=nodes),
    )


def phases(workflow):
    nodes = workflow.status.nodes
    for node in nodes.values():
        assert {*(node.children or ()), node.boundary_id} <= {*nodes, ""}
    return {node.name: node.phase for node in nodes.values()}

"""The nodes that stand for the containers of a container set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tiphys.ports.runner import StepReport
from tiphys.spec.types.status import FINISHED, Node, NodeType, Phase
from tiphys.spec.types.template import ContainerSetTemplate

if TYPE_CHECKING:
    from tiphys.engine.run import Run


def add_containers(run: Run, pod: Node, containers: ContainerSetTemplate) -> None:
    for container in containers.containers:
        name = f"{pod.name}.{container.get('name', '')}"
        if run.nodes.named(name) is None:
            node = Node(
                name=name,
                type=NodeType.CONTAINER,
                phase=Phase.PENDING,
                template_name=pod.template_name,
                template_ref=pod.template_ref,
                template_scope=pod.template_scope,
                boundary_id=pod.id,
                started_at=run.timestamp,
                node_flag=pod.node_flag,
            )
            run.nodes.add(node, ())
    for container in containers.containers:
        own = run.nodes.named(f"{pod.name}.{container.get('name', '')}")
        earlier = [run.nodes.named(f"{pod.name}.{n}") for n in container.get("dependencies") or ()]
        parents = [parent for parent in earlier if parent is not None] or [pod]
        assert own is not None
        run.nodes.relink(own, [p for p in parents if own.id not in (p.children or ())])


def update_containers(run: Run, pod: Node, report: StepReport | None) -> None:
    """Follow the report. Once the pod has finished, so has each of its containers."""
    for node in _containers(run, pod):
        if node.phase in FINISHED:
            continue
        own = report.containers.get(node.name[len(pod.name) + 1 :]) if report else None
        if own is not None and (own.phase in FINISHED or pod.phase not in FINISHED):
            phase, message = own.phase, own.message
        elif pod.phase in FINISHED:
            phase, message = pod.phase, pod.message
        else:
            continue
        finished_at = run.timestamp if phase in FINISHED else None
        run.nodes.update(node, phase=phase, message=message, finished_at=finished_at)


def _containers(run: Run, pod: Node) -> list[Node]:
    found: dict[str, Node] = {}
    pending = list(pod.children or ())
    while pending:
        node = run.nodes.by_id[pending.pop()]
        if node.boundary_id == pod.id and node.id not in found:
            found[node.id] = node
            pending.extend(node.children or ())
    return list(found.values())

"""The nodes that stand for the containers of a container set."""

from __future__ import annotations

from tiphys.engine.context import Context
from tiphys.ports.runner import StepReport
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.status import FINISHED, Node, NodeType, Phase
from tiphys.spec.types.template import ContainerSetTemplate


def add_containers(context: Context, pod: Node, containers: ContainerSetTemplate) -> None:
    for container in containers.containers:
        name = f"{pod.name}.{container.get('name', '')}"
        if context.nodes.named(name) is None:
            node = Node(
                name=name,
                type=NodeType.CONTAINER,
                phase=Phase.PENDING,
                template_name=pod.template_name,
                template_ref=pod.template_ref,
                template_scope=pod.template_scope,
                boundary_id=pod.id,
                started_at=context.timestamp,
                node_flag=pod.node_flag,
            )
            context.nodes.add(node, ())
    for container in containers.containers:
        own = context.nodes.named(f"{pod.name}.{container.get('name', '')}")
        earlier = [
            context.nodes.named(f"{pod.name}.{n}") for n in container.get("dependencies") or ()
        ]
        parents = [parent for parent in earlier if parent is not None] or [pod]
        assert own is not None
        context.nodes.relink(own, [p for p in parents if own.id not in (p.children or ())])


def update_containers(context: Context, pod: Node, report: StepReport | None) -> None:
    """Follow the report. Once the pod has finished, so has each of its containers."""
    for node in _containers(context, pod):
        if node.phase in FINISHED:
            continue
        own = report.containers.get(node.name[len(pod.name) + 1 :]) if report else None
        if own is not None and (own.phase in FINISHED or pod.phase not in FINISHED):
            phase, cause = own.phase, cause_of(own)
        elif pod.phase in FINISHED:
            phase, cause = pod.phase, cause_of(pod)
        else:
            continue
        finished_at = context.timestamp if phase in FINISHED else None
        context.nodes.update(node, phase=phase, cause=cause, finished_at=finished_at)


def _containers(context: Context, pod: Node) -> list[Node]:
    found: dict[str, Node] = {}
    pending = list(pod.children or ())
    while pending:
        node = context.nodes.by_id[pending.pop()]
        if node.boundary_id == pod.id and node.id not in found:
            found[node.id] = node
            pending.extend(node.children or ())
    return list(found.values())

"""A node's outbound nodes: the ones from which whatever runs after it hangs."""

from collections.abc import Iterable, Mapping

from tiphys.spec.types.status import Node, NodeType, is_reused


def outbound(nodes: Mapping[str, Node], starts: Iterable[Node]) -> list[Node]:
    found = []
    stack = list(starts)[::-1]
    # Only a cycle in a stored workflow, or containers in many diamonds, could use this up.
    budget = 8 * len(nodes) + 1000
    while stack and (budget := budget - 1):
        node = stack.pop()
        if node.type == NodeType.RETRY and node.children:
            found.append(nodes[node.children[-1]])
        elif node.type == NodeType.CONTAINER and node.children:
            for child in children(nodes, node):
                if child.boundary_id == node.boundary_id:
                    stack.append(child)
                else:
                    found.append(node)
        elif inner := _inner(nodes, node):
            stack.extend(reversed(inner))
        else:
            found.append(node)
    return found


def children(nodes: Mapping[str, Node], node: Node) -> list[Node]:
    return [nodes[child] for child in node.children or ()]


def _inner(nodes: Mapping[str, Node], node: Node) -> list[Node]:
    if node.type == NodeType.TASK_GROUP:
        return children(nodes, node)
    if (node.type == NodeType.POD or is_reused(node)) and node.children:
        is_container_set = nodes[node.children[0]].type == NodeType.CONTAINER
        return children(nodes, node) if is_container_set else []
    return [nodes[identity] for identity in node.outbound_nodes or () if identity in nodes]

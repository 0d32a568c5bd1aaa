"""What contains what among a workflow's nodes, from the stored IDs and names alone.

Nothing here recurses, and all of it ends on a graph with cycles or with edges that lead nowhere.
"""

from collections.abc import Callable, Iterable, Mapping

from tiphys.spec.types.status import Node, NodeType

# The types of node whose members are among their children, and how a member's name goes on.
_MEMBER_MARKS = {NodeType.RETRY: "(", NodeType.TASK_GROUP: "(", NodeType.STEP_GROUP: "."}


def reach(starts: Iterable[str], onward: Callable[[str], Iterable[str]]) -> set[str]:
    """The starts, and all that `onward` leads to from them."""
    found = set(starts)
    work = list(found)
    while work:
        for node_id in onward(work.pop()):
            if node_id not in found:
                found.add(node_id)
                work.append(node_id)
    return found


def is_hook(node: Node) -> bool:
    return node.node_flag is not None and node.node_flag.hooked


def children_named(nodes: Mapping[str, Node], node: Node, *starts: str) -> list[Node]:
    children = (nodes.get(child) for child in node.children or ())
    return [each for each in children if each and each.name.startswith(starts)]


def attempts_of(nodes: Mapping[str, Node], retry: Node) -> list[Node]:
    return children_named(nodes, retry, f"{retry.name}(")


def holders_of(nodes: Mapping[str, Node]) -> dict[str, str]:
    """The ID of the node that directly contains each node, for those that are contained.

    That is its Retry, StepGroup or TaskGroup, or else its boundary. A step's hook lies beside the
    step.
    """
    holders = {key: node.boundary_id for key, node in nodes.items() if node.boundary_id in nodes}
    hooks: list[tuple[str, str]] = []
    for key, node in nodes.items():
        if not node.children:
            continue
        mark = _MEMBER_MARKS.get(node.type)
        for child_id in node.children:
            child = nodes.get(child_id)
            if child is None:
                continue
            if mark and child.name.startswith(node.name + mark):
                holders[child_id] = key
            elif is_hook(child) and child.name.startswith(node.name + "."):
                hooks.append((child_id, key))
    for hook_id, step_id in hooks:
        if step_id in holders:
            holders[hook_id] = holders[step_id]
    return holders

"""Two views of a workflow's nodes: what runs after what, and what contains what.

Both come from the stored IDs and names alone. Nothing here recurses, and all of it ends on a graph
with cycles or with edges to nodes that are not there.
"""

from collections.abc import Callable, Iterable, Mapping

from tiphys.spec.status import Node, NodeType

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


class Graph:
    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self.holders = holders_of(nodes)
        self.members: dict[str, list[str]] = {}
        self._parents: dict[str, list[str]] = {}
        for member, holder in self.holders.items():
            self.members.setdefault(holder, []).append(member)
        for key in nodes:
            for child in self.children(key):
                self._parents.setdefault(child, []).append(key)

    def children(self, node_id: str) -> list[str]:
        return [child for child in self.nodes[node_id].children or () if child in self.nodes]

    def with_followers(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, self.children)

    def leading_to(self, ends: Iterable[str]) -> set[str]:
        """The nodes that one of these runs after."""
        nearest = (parent for end in ends for parent in self._parents.get(end, ()))
        return reach(nearest, lambda key: self._parents.get(key, ()))

    def with_contents(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, lambda key: self.members.get(key, ()))

    def with_holders(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, lambda key: [self.holders[key]] if key in self.holders else [])

    def attempts(self, retry_id: str) -> list[str]:
        prefix = self.nodes[retry_id].name + "("
        return [key for key in self.children(retry_id) if self.nodes[key].name.startswith(prefix)]

"""Most of a large run is items of loops that simply succeeded, and one node can stand for those."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import structs

from tiphys.spec.types.status import Node, NodeType, Phase

_LOOP_HOLDERS = frozenset({NodeType.TASK_GROUP, NodeType.STEP_GROUP})
_FEWEST_ITEMS = 4  # Merging fewer takes longer than it saves.


def merge_items(nodes: Mapping[str, Node]) -> tuple[dict[str, Node], dict[str, int]]:
    """The nodes that are left, and by ID how many items each merged one stands for.

    It is the first of them, with the earliest start and the latest end of any.
    """
    left, counts = dict(nodes), {}
    for group in [node for node in nodes.values() if node.type in _LOOP_HOLDERS]:
        if not group.children or len(group.children) < _FEWEST_ITEMS:
            continue
        children = []
        alike = defaultdict[tuple[str, ...], list[Node]](list)
        for key in group.children:
            item = left.get(key)
            if item and item.phase == Phase.SUCCEEDED and item.name[-1:] == ")" and is_plain(item):
                alike[item.name.rpartition("(")[0], *(item.children or ())].append(left.pop(key))
            else:
                children.append(key)
        for items in alike.values():
            merged = _merged(items)
            left[merged.id], counts[merged.id] = merged, len(items)
            children.append(merged.id)
        left[group.id] = structs.replace(group, children=children)
    return left, counts


def is_plain(node: Node) -> bool:
    """Its phase says all: it was not reused, and took nothing from a cache."""
    return node.type == NodeType.POD and not (node.message or node.memoization_status)


def _merged(items: list[Node]) -> Node:
    *_, first = min([(len(item.name), item.name, at) for at, item in enumerate(items)])
    return structs.replace(
        items[first],
        started_at=min([item.started_at for item in items if item.started_at], default=None),
        finished_at=max([item.finished_at for item in items if item.finished_at], default=None),
    )

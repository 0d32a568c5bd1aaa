"""For stores that write only what has changed: which of a node's children are new.

A loop's node lists all its items, and changes with each one that starts. Writing that list whole
every time would make the cost of a loop quadratic.
"""

from tiphys.spec.types.status import Node

LONG_LIST = 64  # A shorter one is cheaper to write again than to keep track of.


class StoredChildren:
    """What successive saves of one loaded workflow have written. Drop it if a save fails."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[list[str], int]] = {}

    def advance(self, node_id: str, node: Node | None) -> int:
        """Note that the node is being saved, and say how many of its children already are."""
        earlier, length = self._lists.pop(node_id, (None, 0))
        children = node.children if node else None
        if children is None or len(children) < LONG_LIST:
            return 0
        self._lists[node_id] = children, len(children)
        # In place a list only grows (see `Store.save`), so comparing its items would be a waste.
        return length if children is earlier and length <= len(children) else 0

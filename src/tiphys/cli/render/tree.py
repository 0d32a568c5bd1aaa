"""A workflow's nodes as the rows of a tree, drawn as `argo get` draws it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from tiphys.operations.graph import holders_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType, Phase

# Which members of a folded group are shown first.
_INTEREST = {Phase.FAILED: 0, Phase.ERROR: 0, Phase.RUNNING: 1, Phase.PENDING: 2}
_MOST_ORDERED = 5000  # Nobody reads a larger tree from the top, so it is not worth the time.


class Row(NamedTuple):
    prefix: str  # The lines that join it to the rest.
    node: Node | None = None
    note: str = ""  # In place of a node: what was folded away. With neither, the row is a gap.


class Tree:
    def __init__(self, workflow: Workflow) -> None:
        nodes = workflow.status.nodes
        holders = holders_of(nodes)
        self._depths = _depths_of(nodes) if len(nodes) <= _MOST_ORDERED else {}
        self._members: dict[str, list[Node]] = {}
        for key, node in nodes.items():
            self._members.setdefault(holders.get(key, ""), []).append(node)
        self._roots = sorted(self._members.pop("", []), key=lambda node: node.name)
        self._roots.sort(key=lambda node: node.name.startswith(f"{workflow.metadata.name}.onExit"))

    def rows(
        self,
        *,
        shown: Callable[[Node], bool] | None = None,
        fold_at: int = 0,
        fold_succeeded: bool = False,
    ) -> Iterator[Row]:
        """With `fold_at`, a group shows at most that many members and counts the rest."""
        work: list[tuple[Node | str, str, str]] = []
        for root in reversed(self._roots):
            work += [(root, " ", " "), ("", "", "")]
        del work[-1:]
        while work:
            node, prefix, below = work.pop()
            if isinstance(node, str):
                yield Row(prefix, None, node)
                continue
            members = self._members.get(node.id)
            is_silent = node.type == NodeType.STEP_GROUP or (
                node.type == NodeType.RETRY and len(members or ()) == 1
            )
            is_drawn = not is_silent and (shown is None or shown(node))
            if is_drawn:
                yield Row(prefix, node)
            is_closed = fold_succeeded and node.phase == Phase.SUCCEEDED and node.boundary_id
            if members and not (is_drawn and is_closed):
                inner = self._arranged(members, shown, fold_at)
                work += reversed(_joined(inner, node, prefix, below, is_drawn))

    def _arranged(
        self, members: list[Node], shown: Callable[[Node], bool] | None, fold_at: int
    ) -> list[Node | str]:
        if not fold_at:  # Argo draws the items of a loop as tasks of their DAG.
            members = [
                item
                for node in members
                for item in (node.type == NodeType.TASK_GROUP and self._members.get(node.id))
                or (node,)
            ]
        members = [
            node
            for node in members
            if node.phase != Phase.OMITTED
            and (shown is None or node.id in self._members or shown(node))
        ]
        if not fold_at or len(members) <= fold_at + 1:
            members.sort(key=self._order)
            return [*members]
        members.sort(key=lambda node: _INTEREST.get(node.phase, 3))
        counts = Counter(node.phase.lower() or "pending" for node in members[fold_at:])
        summary = ", ".join(f"{count:,} {phase}" for phase, count in counts.most_common())
        return [*sorted(members[:fold_at], key=self._order), f"{counts.total():,} more: {summary}"]

    def _order(self, node: Node) -> tuple[str, int, str, int, str]:
        """By start, which is in whole seconds, then by what follows what, name and index."""
        name = node.display_name
        stem, _, rest = name.partition("[" if node.type == NodeType.STEP_GROUP else "(")
        digits = rest.partition(":")[0].rstrip(")]")
        index = int(digits) if digits.isdecimal() else -1
        return (node.started_at or "", self._depths.get(node.id, 0), stem, index, name)


def _joined(
    members: list[Node | str], holder: Node, prefix: str, below: str, is_drawn: bool
) -> list[tuple[Node | str, str, str]]:
    """Each member, with the prefix of its own row and that of the rows beneath it."""
    if not members:
        return []
    if is_drawn or holder.type == NodeType.STEP_GROUP:
        middle, end = (f"{below}├─", f"{below}│ "), (f"{below}└─", f"{below}  ")
    else:
        middle = end = (below, below)
    joined = [(member, *middle) for member in members]
    joined[-1] = (members[-1], *end)
    if not is_drawn:  # The first member takes over the holder's row.
        fork = "" if holder.type != NodeType.STEP_GROUP else "┬─" if len(members) > 1 else "──"
        joined[0] = (members[0], prefix + fork, joined[0][2])
    return joined


def _depths_of(nodes: Mapping[str, Node]) -> dict[str, int]:
    """The length of the longest chain of nodes that run before each."""
    waiting = Counter(child for node in nodes.values() for child in node.children or ())
    depths = {key: 0 for key in nodes if key not in waiting}
    ready = list(depths)
    while ready:
        key = ready.pop()
        for child in nodes[key].children or ():
            depths[child] = max(depths.get(child, 0), depths[key] + 1)
            waiting[child] -= 1
            if not waiting[child] and child in nodes:
                ready.append(child)
    return depths

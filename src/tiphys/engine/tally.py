"""Progress and resource use, summed for each Steps and DAG node and for the workflow.

Argo sums everything that runs after a node, which takes quadratic time. This sums what it contains.
"""

from collections import Counter

from tiphys.spec.types.status import (
    FINISHED,
    STEP_TYPES,
    UNSUCCESSFUL,
    Node,
    NodeType,
    WorkflowStatus,
    is_reused,
)

_TYPES_WITH_PROGRESS = STEP_TYPES | {NodeType.CONTAINER, NodeType.SUSPEND}
_SUCCESSFUL = FINISHED - UNSUCCESSFUL


def parse_progress(text: str) -> tuple[int, int] | None:
    done, _, total = text.partition("/")
    if text.isascii() and len(text) < 40 and done.isdigit() and total.isdigit():
        return (int(done), int(total)) if 0 < int(total) >= int(done) else None
    return None


class _Sums:
    __slots__ = ("done", "resources", "total")

    def __init__(self) -> None:
        self.done = self.total = 0
        self.resources: Counter[str] = Counter()

    def add(self, other: "_Sums") -> None:
        self.done += other.done
        self.total += other.total
        self.resources.update(other.resources)


class Tally:
    def __init__(self, status: WorkflowStatus, changed: set[str]) -> None:
        self._status = status
        self._changed = changed
        self._sums: dict[str, _Sums] = {}
        self._unpublished: dict[str, _Sums] = {}  # Differences, by the boundary that they are in.

    def count(self, node: Node, sign: int) -> None:
        if node.type not in _TYPES_WITH_PROGRESS and not is_reused(node):
            return
        done, total = (0, 1) if node.progress == "0/1" else parse_progress(node.progress) or (0, 1)
        if node.phase in _SUCCESSFUL:
            done = total
        node.progress = "0/1" if total == 1 > done else "1/1" if total == 1 else f"{done}/{total}"
        change = self._unpublished.get(node.boundary_id)
        if change is None:
            change = self._unpublished[node.boundary_id] = _Sums()
        change.done += sign * done
        change.total += sign * total
        for resource, seconds in (node.resources_duration or {}).items():
            change.resources[resource] += sign * seconds

    def publish(self) -> None:
        touched = {"": None}
        for boundary_id, change in self._unpublished.items():
            for identity in self._enclosing(boundary_id):
                self._sums.setdefault(identity, _Sums()).add(change)
                touched[identity] = None
        self._unpublished.clear()
        for identity in touched:
            sums = self._sums.get(identity) or _Sums()
            progress, resources = f"{sums.done}/{sums.total}", dict(+sums.resources)
            if not identity:
                self._status.progress, self._status.resources_duration = progress, resources
                continue
            node = self._status.nodes[identity]
            if (node.progress, node.resources_duration or {}) != (progress, resources):
                node.progress, node.resources_duration = progress, resources or None
                self._changed.add(identity)

    def _enclosing(self, boundary_id: str) -> list[str]:
        found = [""]
        seen = set()  # A stored workflow may have been given a cycle.
        while (node := self._status.nodes.get(boundary_id)) and boundary_id not in seen:
            seen.add(boundary_id)
            if node.type not in _TYPES_WITH_PROGRESS and not is_reused(node):
                found.append(boundary_id)
            boundary_id = node.boundary_id
        return found

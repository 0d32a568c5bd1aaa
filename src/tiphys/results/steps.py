"""A run's steps as its author knows them: their names, how each got its result, and its time."""

import re
import sys
from collections.abc import Iterable
from typing import Final, TypeAlias

from msgspec import Struct

from tiphys.operations.stored_run import GROUPS, StoredRun
from tiphys.operations.tries import earlier_try, name_with_try, tries_of
from tiphys.operations.written import is_attempt
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.times import to_seconds
from tiphys.spec.types.base import Timestamp
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType, Phase, is_cache_hit, is_reused
from tiphys.spec.types.template import members_of

_ORIGINS: Final = {Reason.STUBBED: "stubbed", Reason.CACHED: "cached", Reason.REUSED: "reused"}
_GROUP_INDEX = re.compile(r"\A\[\d+\]")
_INDEX = re.compile(r"\((\d{1,9})[:)]")  # Of an item, or of an attempt.
_Place: TypeAlias = tuple[int, str, list[int], str]


class Data(Struct, frozen=True, rename="camel", kw_only=True, omit_defaults=True):
    """What the commands print as JSON, and the server sends."""


class RunHead(Data, frozen=True, kw_only=True):
    name: str  # With its try, if it has several.
    namespace: str
    try_number: int
    phase: str
    started_at: Timestamp | None = None
    seconds: float | None = None
    is_partial: bool = False  # As in `EarlierTry`.


class Cost(Data, frozen=True, kw_only=True):
    """What is not known is None. So is everything, for a step that did not run in this try."""

    seconds: float | None = None
    waited_seconds: float | None = None  # Before that, for a lock, a slot or its inputs.
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    memory_below_bytes: int | None = None


def head_of(workflow: Workflow, now: float) -> RunHead:
    metadata, status = workflow.metadata, workflow.status
    earlier = earlier_try(metadata)
    return RunHead(
        name=name_with_try(metadata),
        namespace=metadata.namespace,
        try_number=tries_of(metadata).number,
        phase=status.phase or Phase.PENDING,
        started_at=status.started_at,
        seconds=_elapsed(status.started_at, status.finished_at, now),
        is_partial=bool(earlier and earlier.is_partial),
    )


class RunSteps:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.run = run = StoredRun(workflow)
        self._superseded = run.superseded()
        self._paths: dict[str, tuple[str, ...]] = {}
        self._places: dict[str, tuple[_Place, ...]] = {}
        self._positions: dict[str, dict[str, int]] = {}  # By boundary, those of its steps.

    def outcomes(self) -> list[Node]:
        """One node for each step, which is its last attempt if it has several."""
        return self.in_order(
            node
            for node in self.run.nodes.values()
            if node.type not in (*GROUPS, NodeType.CONTAINER) and node.id not in self._superseded
            if not (node.type == NodeType.RETRY and self.run.attempts(node))
        )

    def in_order(self, nodes: Iterable[Node]) -> list[Node]:
        """As they are written, which unlike the order of their starts is the same in each run."""

        def place(node: Node) -> tuple[_Place, ...]:
            self.path(node)
            return self._places[node.id]

        return sorted(nodes, key=place)

    def path(self, node: Node) -> tuple[str, ...]:
        """The names of the steps that lead to it. A last attempt has its step's own name."""
        chain: dict[str, Node] = {}
        inner: Node | None = node
        while inner and inner.id not in self._paths and inner.id not in chain:
            chain[inner.id] = inner
            inner = self.run.nodes.get(inner.boundary_id)
        for each in reversed(chain.values()):
            own = [name] if (name := self._own_name(each)) else []
            self._paths[each.id] = (*self._paths.get(each.boundary_id, ()), *own)
            outer = self._places.get(each.boundary_id, ())
            self._places[each.id] = (*outer, *(self._place(each, name) for name in own))
        return self._paths[node.id]

    def name(self, node: Node) -> str:
        """Such as `build.compile(0:arm)`. The first node is named after the entrypoint."""
        name = ".".join(self.path(node))
        if name[:1] not in ("", "("):
            return name
        entrypoint = self.run.spec.entrypoint
        template = None if name else self.run.written.template_of(node)
        is_taken = template is not None and entrypoint in self.run.written.members(template)
        return f"({entrypoint})" if is_taken else entrypoint + name

    def attempts(self, node: Node) -> int:
        retry = self.run.holder(node) if is_attempt(node) else None
        return len(self.run.attempts(retry)) if retry else 1

    def origin(self, node: Node) -> str:
        """Where its result came from. Empty if the step ran in this try, or never did."""
        origin = _ORIGINS.get((node.cause or cause_of(node)).reason, "")
        origin = origin or ("memoized" if is_cache_hit(node) else "reused" * is_reused(node))
        began = self.workflow.status.started_at
        # Argo's CLI records nothing of its retry, and Argo's full CRDs drop our field.
        is_old = node.finished_at and began and node.finished_at < began
        kept = f"kept from try {node.kept_from_try}" if node.kept_from_try else "kept"
        has_result = node.phase not in (Phase.SKIPPED, Phase.OMITTED)
        is_kept = has_result and (node.kept_from_try or (is_old and not origin))
        return ", ".join(filter(None, (origin, kept if is_kept else "")))

    def _place(self, node: Node, name: str) -> _Place:
        if node.boundary_id not in self._positions:
            boundary = self.run.nodes.get(node.boundary_id)
            template = self.run.written.template_of(boundary) if boundary else None
            members = members_of(template) if template else ()
            self._positions[node.boundary_id] = {each.name: at for at, each in enumerate(members)}
        positions = self._positions[node.boundary_id]
        step = re.split(r"[.(]", name, maxsplit=1)[0]
        # The entrypoint's earlier attempts have no name, and come first. Hooks come last.
        position = positions.get(step, sys.maxsize) if step else -1
        return position, step, [int(each) for each in _INDEX.findall(node.name)], name

    def _own_name(self, node: Node) -> str:
        retry = self.run.holder(node) if is_attempt(node) else None
        is_last = node.id not in self._superseded or (
            retry is not None and self.run.attempts(retry)[-1:] == [node]
        )
        named = retry if retry and retry.type == NodeType.RETRY and is_last else node
        boundary = self.run.nodes.get(node.boundary_id)
        own = named.name.removeprefix(boundary.name if boundary else self.workflow.metadata.name)
        return _GROUP_INDEX.sub("", own).removeprefix(".")


def cost_of(node: Node, now: float) -> Cost:
    """Of the try in which it ran."""
    whole, usage = _elapsed(node.started_at, node.finished_at, now), node.usage
    if node.phase in (Phase.SKIPPED, Phase.OMITTED) or is_reused(node):
        return Cost()
    if usage is None:
        return Cost(seconds=whole)
    # A node's times are cut to whole seconds, so less than two may be no wait at all.
    waited = start_of(node) - to_seconds(node.started_at) if node.started_at else 0
    return Cost(
        seconds=usage.run_seconds or whole,
        waited_seconds=int(waited) if waited >= 2 else None,
        cpu_seconds=usage.cpu_seconds,
        peak_memory_bytes=usage.peak_memory_bytes or None,
        memory_below_bytes=usage.memory_below_bytes or None,
    )


def start_of(node: Node) -> float:
    """When it began to run, as exactly as that is known. 0 if it has not."""
    stored = to_seconds(node.started_at) if node.started_at else 0
    usage = node.usage
    if usage and usage.run_seconds and not usage.start_time and node.finished_at:  # As of a pod.
        return max(stored, to_seconds(node.finished_at) - usage.run_seconds)
    return (usage.start_time if usage else 0) or stored


def _elapsed(start: Timestamp | None, end: Timestamp | None, now: float) -> float | None:
    return max((to_seconds(end) if end else int(now)) - to_seconds(start), 0) if start else None

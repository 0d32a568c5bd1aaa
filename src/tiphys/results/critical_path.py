"""The chain of steps that decided when a run ended. Nothing here recurses."""

from collections import defaultdict
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from tiphys.operations.graph import is_hook
from tiphys.operations.stored_run import StoredRun
from tiphys.spec.types.status import Node, NodeType

_TOP = ""  # Holds the entrypoint, the workflow's hooks and its exit handler.


class _Chain(NamedTuple):
    """Chains compare by their end. That may be in whole seconds, so their length settles a tie."""

    end: float = 0
    seconds: float = 0
    steps: int = 0


def critical_path(run: StoredRun, times: Mapping[str, tuple[float, float]]) -> list[str]:
    """The step that ended last, preceded by the last to end of those that it waited for, and so on.

    `times` has the start and the length of each step that counts, by node ID.
    """
    members: dict[str, list[str]] = {_TOP: []}
    for key, node in run.nodes.items():
        members.setdefault(_holder_of(run, node), []).append(key)
    holders = [_TOP]
    for holder in holders:  # Outer ones first. Those that hold each other are never reached.
        holders += (key for key in members[holder] if key in members and key not in times)
    needs = _needs(run)
    chains = {key: _Chain(start + length, length, 1) for key, (start, length) in times.items()}
    inside: dict[str, list[str]] = {}
    for holder in reversed(holders):
        inside[holder], chains[holder] = _longest(members[holder], needs, chains)
    path, work = [], [_TOP]
    while work:
        if (key := work.pop()) in times:
            path.append(key)
        else:
            work += inside.get(key, ())
    return path


def _longest(
    members: list[str], needs: Mapping[str, list[str]], own: Mapping[str, _Chain]
) -> tuple[list[str], _Chain]:
    """The members on the path, last first, and their chain."""
    try:
        order = list(TopologicalSorter({key: needs[key] for key in members}).static_order())
    except CycleError:
        order = members
    chains: dict[str | None, _Chain] = {None: _Chain()}
    previous: dict[str, str | None] = {}
    for key in order:
        earlier = (each for each in needs[key] if each in chains)
        previous[key] = before = max(earlier, key=chains.__getitem__, default=None)
        first, second = chains[before], own.get(key, _Chain())
        chains[key] = _Chain(
            max(first.end, second.end), first.seconds + second.seconds, first.steps + second.steps
        )
    last: str | None = max(order, key=chains.__getitem__, default=None)
    path, whole = [], chains[last]
    while last is not None:
        path.append(last)
        last = previous[last]
    return path, whole


def _needs(run: StoredRun) -> Mapping[str, list[str]]:
    """For each node, those that end before it begins, among the members of its own holder."""
    needs = defaultdict[str, list[str]](list)
    exit_hooks = defaultdict[str, list[str]](list)
    for node in run.nodes.values():
        around = _around(run, node) if node.children else {}
        for child in filter(None, map(run.nodes.get, node.children or ())):
            sibling = around.get(_holder_of(run, child))
            if sibling is None or sibling == child.id:
                continue
            if _is_exit_hook(child):
                exit_hooks[sibling].append(child.id)
            if _is_exit_hook(child) or not is_hook(child):  # The others run beside their step.
                needs[child.id].append(sibling)
        if node.type == NodeType.RETRY:
            for earlier, later in pairwise(run.attempts(node)):
                needs[later.id].append(earlier.id)
    for key, before in needs.items():
        before += [hook for each in before for hook in exit_hooks.get(each, ()) if hook != key]
    name = run.workflow.metadata.name
    for handler in filter(None, map(run.named.get, (f"{name}.onExit", f"{name}.hooks.exit"))):
        needs[handler.id] += [run.named[name].id] if name in run.named else []
    return needs


def _around(run: StoredRun, node: Node) -> dict[str, str]:
    """By each holder around the node, its member that is the node or holds it."""
    found: dict[str, str] = {}
    inner: Node | None = node
    while inner and (holder := _holder_of(run, inner)) not in found:
        found[holder] = inner.id
        inner = run.holder(inner)
    return found


def _holder_of(run: StoredRun, node: Node) -> str:
    return holder.id if (holder := run.holder(node)) else _TOP


def _is_exit_hook(node: Node) -> bool:
    return is_hook(node) and node.name.endswith((".onExit", ".hooks.exit"))

"""Order, cycles and ancestry in a graph of dependencies, without recursion."""

from collections.abc import Iterable, Mapping, Sequence

# Each name's dependencies. All of them are keys too.
Dependencies = Mapping[str, Sequence[str]]

_TARGETS_AT_ONCE = 2048


def sort_and_find_cycles(graph: Dependencies) -> tuple[list[str], list[list[str]]]:
    """The names with dependencies first, and cycles that share no name, each closed on itself."""
    order: list[str] = []
    cycles: list[list[str]] = []
    done: set[str] = set()
    for root in graph:
        if root in done:
            continue
        trail, pending, depth_of = [root], [iter(graph[root])], {root: 0}
        reported_depth = 0  # The trail above this depth is already part of a cycle.
        while trail:
            name = next(pending[-1], None)
            if name is None:
                pending.pop()
                order.append(finished := trail.pop())
                done.add(finished)
                reported_depth = min(reported_depth, len(trail))
            elif name in done:
                continue
            elif name not in depth_of:
                depth_of[name] = len(trail)
                trail.append(name)
                pending.append(iter(graph[name]))
            elif depth_of[name] >= reported_depth:
                cycles.append([*trail[depth_of[name] :], name])
                reported_depth = len(trail)
    return order, cycles


def describe_cycle(cycle: Sequence[str]) -> str:
    shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-3:]]
    return f"dependency cycle detected: {' -> '.join(shown)}"


def unrelated_pairs(
    graph: Dependencies, order: Sequence[str], pairs: Iterable[tuple[str, str]]
) -> set[tuple[str, str]]:
    """Those of the (name, target) pairs in which the name does not depend on the target at all.

    A search for each pair would be quadratic on a chain. Instead one bit for each target flows
    down the graph, over just the stretch of `order` between the targets and those who ask.
    """
    rank = {name: index for index, name in enumerate(order)}
    askers: dict[str, set[str]] = {}
    for name, target in pairs:
        askers.setdefault(target, set()).add(name)
    targets = sorted(askers, key=rank.__getitem__)
    unrelated = set()
    for start in range(0, len(targets), _TARGETS_AT_ONCE):
        batch = targets[start : start + _TARGETS_AT_ONCE]
        bits = {target: 1 << index for index, target in enumerate(batch)}
        last = max(rank[name] for target in batch for name in askers[target])
        reached: dict[str, int] = {}
        for name in order[rank[batch[0]] : last + 1]:
            mask = bits.get(name, 0)
            for dependency in graph[name]:
                mask |= reached.get(dependency, 0)
            reached[name] = mask
        for target in batch:
            for name in askers[target]:
                if name == target or not reached.get(name, 0) & bits[target]:
                    unrelated.add((name, target))
    return unrelated

"""Placing boxes in layers, so that arrows point one way and cross little.

It speaks of "along" the arrows and "across" them, so that it serves either direction.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from tiphys.spec.validation.ordering import sort_and_find_cycles

Point = tuple[float, float]  # Across, then along.

_GAP_ACROSS = 24
_SWEEPS = 4
# An arrow gets a lane in each layer that it skips. Past this many, arrows go straight.
_MOST_LANES = 50_000


class Layout(Struct):
    size: Point
    centres: dict[str, Point]
    routes: list[list[Point]]  # For each arrow, from its source's edge to its target's.


class _Slot(Struct, eq=False):
    size: Point
    above: "list[_Slot]" = []
    below: "list[_Slot]" = []
    across: float = 0
    along: float = 0
    depth: float = 0  # That of its whole layer.


def arrange(sizes: Mapping[str, Point], arrows: Sequence[tuple[str, str]], gap: float) -> Layout:
    """`gap` is the room between two layers."""
    ranks = _ranks(sizes, arrows)
    layers: list[list[_Slot]] = [[] for _ in range(max(ranks.values(), default=0) + 1)]
    slots = {name: _Slot(size) for name, size in sizes.items()}
    for name, slot in slots.items():
        layers[ranks[name]].append(slot)
    chains, lanes = [], 0
    for source, target in arrows:
        skipped = range(ranks[source] + 1, ranks[target])
        lanes += len(skipped)
        chain = [slots[source]]
        for rank in skipped if lanes <= _MOST_LANES else ():
            chain.append(_Slot((0, 0)))
            layers[rank].append(chain[-1])
        chain.append(slots[target])
        for upper, lower in pairwise(chain):
            upper.below.append(lower)
            lower.above.append(upper)
        chains.append(chain)
    size = (_spread(layers), _stack(layers, gap))
    centres = {name: (slot.across, slot.along) for name, slot in slots.items()}
    return Layout(size, centres, [_route(chain) for chain in chains])


def _ranks(sizes: Mapping[str, Point], arrows: Sequence[tuple[str, str]]) -> dict[str, int]:
    needs: dict[str, list[str]] = {name: [] for name in sizes}
    for source, target in arrows:
        needs[target].append(source)
    ranks: dict[str, int] = {}
    for name in sort_and_find_cycles(needs)[0]:
        ranks[name] = max((ranks.get(each, -1) + 1 for each in needs[name]), default=0)
    return ranks


def _spread(layers: list[list[_Slot]]) -> float:
    """Sweep down and up, drawing each slot to the middle of its neighbours. Returns the breadth."""
    for layer in layers:
        _pack(layer, dict.fromkeys(layer, 0.0))
    for sweep in range(_SWEEPS + 1):
        is_down = sweep % 2 == 0
        for layer in layers if is_down else reversed(layers):
            wishes = {}
            for slot in layer:
                near = (slot.above if is_down else slot.below) or [slot]
                wishes[slot] = sum(each.across for each in near) / len(near)
            layer.sort(key=wishes.__getitem__)
            _pack(layer, wishes)
    slots = [slot for layer in layers for slot in layer]
    start = min((slot.across - slot.size[0] / 2 for slot in slots), default=0)
    for slot in slots:
        slot.across -= start
    return max((slot.across + slot.size[0] / 2 for slot in slots), default=0)


def _pack(layer: list[_Slot], wishes: Mapping[_Slot, float]) -> None:
    """As near to their wishes as they can be without touching: runs that collide move as one."""
    offsets, edge = [], 0.0
    runs: list[tuple[float, int]] = []  # The sum of the shifts that a run wishes for, and its size.
    for slot in layer:
        offsets.append(edge + slot.size[0] / 2)
        edge += slot.size[0] + _GAP_ACROSS
        total, count = wishes[slot] - offsets[-1], 1
        while runs and runs[-1][0] / runs[-1][1] > total / count:
            earlier = runs.pop()
            total, count = total + earlier[0], count + earlier[1]
        runs.append((total, count))
    shifts = (total / count for total, count in runs for _ in range(count))
    for slot, offset, shift in zip(layer, offsets, shifts, strict=True):
        slot.across = offset + shift


def _stack(layers: list[list[_Slot]], gap: float) -> float:
    edge = 0.0
    for layer in layers:
        depth = max((slot.size[1] for slot in layer), default=0)
        for slot in layer:
            slot.along, slot.depth = edge + depth / 2, depth
        edge += depth + gap
    return edge - gap


def _route(chain: list[_Slot]) -> list[Point]:
    """Straight through each layer, so that it bends only in the gaps, clear of every box."""
    first, last = chain[0], chain[-1]
    points = [(first.across, first.along + first.size[1] / 2)]
    for upper, lower in pairwise(chain):
        points.append((upper.across, upper.along + upper.depth / 2))
        points.append((lower.across, lower.along - lower.depth / 2))
    return [*points, (last.across, last.along - last.size[1] / 2)]

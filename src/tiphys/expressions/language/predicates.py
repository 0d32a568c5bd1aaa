"""The built-ins that run an expression for each item of a list: map, filter and the like."""

from collections.abc import Callable, Iterator, Sequence
from functools import cmp_to_key
from typing import Any, NamedTuple

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.language.operators import BINARY, as_bool, as_key
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.values import LIST_TYPE, NUMBERS, AnyKeyMap, format_value

# Takes #, #index and #acc.
Body = Callable[[Any, int, Any], Any]
Items = Sequence[Any]


class Predicate(NamedTuple):
    run: Callable[..., Any]
    result: str | None
    least: int = 2
    most: int = 2


def _results(items: Items, body: Body) -> Iterator[Any]:
    return (body(item, index, None) for index, item in enumerate(items))


def _verdicts(items: Items, body: Body) -> Iterator[bool]:
    return map(as_bool, _results(items, body))


def _map(items: Items, body: Body) -> list[Any]:
    allocate_items(len(items))
    return list(_results(items, body))


def _filter(items: Items, body: Body) -> list[Any]:
    kept = [item for item, keep in zip(items, _verdicts(items, body), strict=True) if keep]
    allocate_items(len(kept))
    return kept


def _finder(*, backwards: bool, wants_index: bool) -> Callable[[Items, Body], Any]:
    def find(items: Items, body: Body) -> Any:
        for index in range(len(items))[:: -1 if backwards else 1]:
            if as_bool(body(items[index], index, None)):
                return index if wants_index else items[index]
        return None

    return find


def _sum(items: Items, body: Body) -> Any:
    add, total = BINARY["+"], 0
    for value in _results(items, body):
        total = add(value, total)
    return total


def _group_by(items: Items, body: Body) -> AnyKeyMap:
    allocate_items(len(items))
    groups = AnyKeyMap()
    for item, key in zip(items, _results(items, body), strict=True):
        groups.setdefault(as_key(key), []).append(item)
    return groups


def sort_by_keys(items: Items, keys: Items, order: Any) -> list[Any]:
    if order not in ("asc", "desc"):
        raise ExpressionError(f"invalid order {format_value(order)}, expected asc or desc")
    allocate_items(len(items))
    less = BINARY["<"]
    if all(type(key) in NUMBERS for key in keys) or all(type(key) is str for key in keys):
        ranks = keys
    else:
        spend(len(keys) * len(keys).bit_length() * 4)
        ranks = list(map(cmp_to_key(lambda left, right: -less(left, right)), keys))
    spend(len(keys) * 2)
    indexes = sorted(range(len(items)), key=ranks.__getitem__, reverse=order == "desc")
    return [items[index] for index in indexes]


def _sort_by(items: Items, body: Body, order: Any = "asc") -> list[Any]:
    return sort_by_keys(items, _map(items, body), order)


def _reduce(items: Items, body: Body, *initial: Any) -> Any:
    if not initial and not items:
        raise ExpressionError("reduce of empty array with no initial value")
    total = initial[0] if initial else items[0]
    for index in range(0 if initial else 1, len(items)):
        total = body(items[index], index, total)
    return total


PREDICATES = {
    "all": Predicate(lambda items, body: all(_verdicts(items, body)), "bool"),
    "any": Predicate(lambda items, body: any(_verdicts(items, body)), "bool"),
    "none": Predicate(lambda items, body: not any(_verdicts(items, body)), "bool"),
    "one": Predicate(lambda items, body: sum(_verdicts(items, body)) == 1, "bool"),
    "count": Predicate(lambda items, body: sum(_verdicts(items, body)), "int", least=1),
    "sum": Predicate(_sum, None, least=1),
    "map": Predicate(_map, LIST_TYPE),
    "filter": Predicate(_filter, LIST_TYPE),
    "find": Predicate(_finder(backwards=False, wants_index=False), None),
    "findIndex": Predicate(_finder(backwards=False, wants_index=True), "int"),
    "findLast": Predicate(_finder(backwards=True, wants_index=False), None),
    "findLastIndex": Predicate(_finder(backwards=True, wants_index=True), "int"),
    "groupBy": Predicate(_group_by, None),
    "sortBy": Predicate(_sort_by, None, most=3),
    "reduce": Predicate(_reduce, None, most=3),
}

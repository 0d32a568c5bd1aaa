"""expr's built-in functions, other than those that take a predicate."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from tiphys.expressions import numbers, text
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import ConstantCost, Function
from tiphys.expressions.language.operators import as_index, as_key, as_string, fetch
from tiphys.expressions.language.predicates import sort_by_keys
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.values import (
    LISTS,
    NUMBERS,
    AnyKeyMap,
    GoObject,
    NilList,
    equal,
    format_value,
    from_json,
    sorted_keys,
    to_json,
    type_name,
)


def _invalid(name: str, value: Any) -> ExpressionError:
    return ExpressionError(f"invalid argument for {name} (type {type_name(value)})")


def _length(value: Any) -> int:
    if isinstance(value, str | bytes | list | tuple | Mapping):
        return len(value)
    raise _invalid("len", value)


def _type(value: Any) -> str:
    if isinstance(value, list | tuple | bytes):
        return "array"
    if isinstance(value, Mapping):
        return "map"
    name = type_name(value)
    return {"<nil>": "nil", "float64": "float"}.get(name, name.lstrip("*"))


def to_int(value: Any) -> int:
    if isinstance(value, str):
        if (number := numbers.parse_int(value)) is None:
            raise ExpressionError(f"invalid operation: int({value})")
        return number
    if isinstance(value, GoObject) and hasattr(value, "__int__"):
        return int(value)
    return as_index(value)


def to_float(value: Any) -> float:
    if isinstance(value, str):
        if (number := numbers.parse_float(value)) is None:
            raise ExpressionError(f"invalid operation: float({value})")
        return number
    if type(value) in NUMBERS:
        return float(value)
    raise ExpressionError(f"invalid operation: float({type_name(value)})")


def _number(name: str, value: Any) -> Any:
    if type(value) not in NUMBERS:
        raise _invalid(name, value)
    return value


def _absolute(value: Any) -> Any:
    return numbers.wrap(abs(value)) if type(value) is int else abs(_number("abs", value))


def _rounding(name: str, apply: Callable[[float], float]) -> Function:
    return Function("any -> float", lambda value: apply(float(_number(name, value))))


def _leaves(items: Sequence[Any]) -> Iterator[Any]:
    pending = [iter(items)]
    while pending:
        for item in pending[-1]:
            if isinstance(item, LISTS):
                spend(2 + len(item))
                allocate_items(len(item))
                pending.append(iter(item))
                break
            yield item
        else:
            pending.pop()


def _aggregate(name: str, apply: Callable[[list[Any]], Any], if_empty: float | None) -> Function:
    def run(*arguments: Any) -> Any:
        if if_empty is None and len(arguments) == 1 and not isinstance(arguments[0], LISTS):
            return arguments[0]
        values = list(_leaves(arguments))
        if if_empty is not None:  # mean and median also take durations, as nanoseconds.
            values = [to_int(value) if isinstance(value, GoObject) else value for value in values]
        values = [_number(name, value) for value in values]
        return apply(values) if values else if_empty

    return Function("any any...", run)


def _mean(values: list[Any]) -> float:
    total = 0.0
    for value in values:  # Not sum(), which compensates for rounding where Go does not.
        total += value
    return total / len(values)


def _median(values: list[Any]) -> float:
    ordered, middle = sorted(map(float, values)), len(values) // 2
    return ordered[middle] if len(values) % 2 else (ordered[middle - 1] + ordered[middle]) / 2


def _split(whole: str, separator: str, limit: Any = -1, *, keep: bool = False) -> list[str]:
    count = as_index(limit)
    return text.split(whole, separator, count, keep=keep) if count else NilList()


def _end(items: Any, index: int) -> Any:
    return fetch(items, index, lenient=True) if isinstance(items, list | tuple | str) else None


def _take(items: Sequence[Any], count: int) -> Sequence[Any]:
    if count < 0:
        raise ExpressionError(f"cannot take {count} elements")
    return items[:count]


def _from_pairs(pairs: Sequence[Any]) -> AnyKeyMap:
    for pair in pairs:
        if not isinstance(pair, LISTS) or len(pair) != 2:
            raise ExpressionError(f"invalid pair {format_value(pair)}")
    return AnyKeyMap((as_key(key), value) for key, value in pairs)


def unique(items: Sequence[Any], *, exact: bool = False) -> list[Any]:
    kept = []
    scalars: set[tuple[Any, Any]] = set()
    containers: list[Any] = []
    for item in items:
        if isinstance(item, list | tuple | Mapping):
            spend(len(containers))
            if any(equal(item, other, exact=exact) for other in containers):
                continue
            containers.append(item)
        else:
            key = (float if type(item) is int and not exact else type(item), item)
            if key in scalars:
                continue
            scalars.add(key)
        kept.append(item)
    return kept


def concatenate(*lists: Sequence[Any]) -> list[Any]:
    return [item for items in lists for item in items] or NilList()


def _shift(apply: Callable[[int, int], int]) -> Function:
    def run(value: int, count: int) -> int:
        if count < 0:
            raise ExpressionError(f"invalid operation: negative shift count {count} (type int)")
        return numbers.wrap(apply(value, min(count, 64)))

    return Function("int int -> int", run)


def _dated(signature: str, name: str) -> Function:
    """Load the calendar only for expressions that use it."""
    module = "tiphys.expressions.dates.builtins"
    return Function(signature, lambda *arguments: getattr(import_module(module), name)(*arguments))


BUILTINS: dict[str, Function] = {
    "len": ConstantCost("any -> int", _length),
    "type": ConstantCost("any -> string", _type),
    "int": Function("any -> int", to_int),
    "float": Function("any -> float", to_float),
    "string": Function("any -> string", format_value),
    "abs": Function("any", _absolute),
    "ceil": _rounding("ceil", numbers.ceil),
    "floor": _rounding("floor", numbers.floor),
    "round": _rounding("round", numbers.round_half_away),
    "max": _aggregate("max", max, None),
    "min": _aggregate("min", min, None),
    "mean": _aggregate("mean", _mean, 0.0),
    "median": _aggregate("median", _median, 0.0),
    "trim": Function("string string? -> string", text.trim),
    "trimPrefix": Function("string string? -> string", lambda s, cut=" ": s.removeprefix(cut)),
    "trimSuffix": Function("string string? -> string", lambda s, cut=" ": s.removesuffix(cut)),
    "upper": Function("string -> string", text.upper),
    "lower": Function("string -> string", text.lower),
    "split": Function("string string any? -> list", _split),
    "splitAfter": Function("string string any? -> list", lambda *given: _split(*given, keep=True)),
    "replace": Function(
        "string string string any? -> string",
        lambda s, old, new, limit=-1: text.replace(s, old, new, as_index(limit)),
    ),
    "repeat": Function("string any -> string", lambda s, count: text.repeat(s, as_index(count))),
    "join": Function(
        "list string? -> string", lambda items, glue="": text.join([*map(as_string, items)], glue)
    ),
    "indexOf": Function(
        "string string -> int", lambda s, part: text.to_bytes(s).find(text.to_bytes(part))
    ),
    "lastIndexOf": Function("string string -> int", text.last_index),
    "hasPrefix": Function("string string -> bool", str.startswith),
    "hasSuffix": Function("string string -> bool", str.endswith),
    "toJSON": Function("any -> string", lambda value: to_json(value, indent="  ")),
    "fromJSON": Function("string", from_json),
    "toBase64": Function("string -> string", lambda s: text.to_base64(text.to_bytes(s))),
    "fromBase64": Function("string -> string", lambda s: text.from_bytes(text.from_base64(s))),
    "now": _dated("zone? -> time", "now"),
    "date": _dated("any any? any? any? -> time", "date"),
    "duration": _dated("string -> duration", "duration"),
    "timezone": _dated("string", "timezone"),
    "first": ConstantCost("any", lambda items: _end(items, 0)),
    "last": ConstantCost("any", lambda items: _end(items, -1)),
    "get": ConstantCost("any any", lambda source, key: fetch(source, key, lenient=True)),
    "take": Function("list int", _take),
    "keys": Function("map -> list", sorted_keys),
    "values": Function("map -> list", lambda pairs: [pairs[key] for key in sorted_keys(pairs)]),
    "toPairs": Function("map -> list", lambda pairs: [[k, pairs[k]] for k in sorted_keys(pairs)]),
    "fromPairs": Function("list", _from_pairs),
    "reverse": Function("list -> list", lambda items: items[::-1]),
    "uniq": Function("list -> list", unique),
    "concat": Function("list list... -> list", concatenate),
    "flatten": Function("list -> list", lambda items: list(_leaves(items))),
    "sort": Function("list string? -> list", lambda xs, order="asc": sort_by_keys(xs, xs, order)),
    "bitand": Function("int int -> int", operator.and_),
    "bitor": Function("int int -> int", operator.or_),
    "bitxor": Function("int int -> int", operator.xor),
    "bitnand": Function("int int -> int", lambda left, right: left & ~right),
    "bitnot": Function("int -> int", operator.invert),
    "bitshl": _shift(operator.lshift),
    "bitshr": _shift(operator.rshift),
    "bitushr": _shift(lambda value, count: (value & numbers.UINT_MASK) >> count),
}

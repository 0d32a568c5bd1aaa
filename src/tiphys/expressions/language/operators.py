"""What expr's operators do to values."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from tiphys.expressions import numbers, regex
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import CHARACTERS_PER_STEP, allocate_items, allocate_text, spend
from tiphys.expressions.text import byte_slice, from_bytes, to_bytes
from tiphys.expressions.values import (
    LISTS,
    NUMBERS,
    GoObject,
    StringMap,
    equal,
    format_value,
    is_nil,
    type_name,
)

Binary = Callable[[Any, Any], Any]
_TIMES = ("time.Time", "time.Duration")


def _invalid(left: Any, symbol: str, right: Any) -> ExpressionError:
    return ExpressionError(f"invalid operation: {type_name(left)} {symbol} {type_name(right)}")


def _wrong_type(value: Any, wanted: str) -> ExpressionError:
    found = "nil" if value is None else type_name(value)
    return ExpressionError(f"interface conversion: interface {{}} is {found}, not {wanted}")


def as_bool(value: Any) -> bool:
    if value is True or value is False:
        return value
    raise _wrong_type(value, "bool")


def as_string(value: Any) -> str:
    if isinstance(value, str):
        return value
    raise _wrong_type(value, "string")


def as_index(value: Any) -> int:
    if type(value) is int:
        return value
    if type(value) is float:
        return numbers.truncate(value)
    raise ExpressionError(f"invalid operation: int({type_name(value)})")


def as_key(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        raise ExpressionError(f"runtime error: hash of unhashable type {type_name(value)}")
    return value


def _arithmetic(symbol: str, apply: Binary) -> Binary:
    def run(left: Any, right: Any) -> Any:
        if type(left) is int and type(right) is int:
            return numbers.wrap(apply(left, right))
        if type(left) in NUMBERS and type(right) in NUMBERS:
            return apply(float(left), float(right))
        if symbol == "+" and isinstance(left, str) and isinstance(right, str):
            allocate_text(len(left) + len(right), left, right)
            return left + right
        if type_name(left) in _TIMES or type_name(right) in _TIMES:
            from tiphys.expressions.dates.moments import calculate

            if (result := calculate(left, symbol, right)) is not None:
                return result
        raise _invalid(left, symbol, right)

    return run


def _ordering(symbol: str, compare: Binary) -> Binary:
    def run(left: Any, right: Any) -> Any:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            return compare(left, right)
        if isinstance(left, str) and isinstance(right, str):
            spend(len(left) // CHARACTERS_PER_STEP)
            return compare(left, right)
        if type(left) is type(right) and type_name(left) in _TIMES:
            return compare(left.nanoseconds, right.nanoseconds)
        raise _invalid(left, symbol, right)

    return run


def _on_floats(symbol: str, apply: Callable[[float, float], float]) -> Binary:
    def run(left: Any, right: Any) -> float:
        if type(left) in NUMBERS and type(right) in NUMBERS:
            return apply(float(left), float(right))
        raise _invalid(left, symbol, right)

    return run


def _on_strings(test: Callable[[str, str], bool]) -> Binary:
    def run(left: Any, right: Any) -> bool:
        if is_nil(left) or is_nil(right):
            return False
        text = from_bytes(left) if isinstance(left, bytes) else as_string(left)
        spend(len(text) // CHARACTERS_PER_STEP)
        return test(text, as_string(right))

    return run


def _modulo(left: Any, right: Any) -> int:
    if type(left) is not int or type(right) is not int:
        raise _invalid(left, "%", right)
    if not right:
        raise ExpressionError("runtime error: integer divide by zero")
    return numbers.remainder(left, right)


def _range(left: Any, right: Any) -> list[int]:
    first, last = as_index(left), as_index(right)
    allocate_items(last - first + 1)
    return list(range(first, last + 1))


def _is_in(needle: Any, haystack: Any) -> bool:
    if haystack is None:
        return False
    if isinstance(haystack, list | tuple | bytes):
        if isinstance(needle, str):
            spend(len(haystack) * (1 + len(needle) // CHARACTERS_PER_STEP) // 8)
            return not isinstance(haystack, bytes) and needle in haystack
        spend(len(haystack))
        return any(equal(item, needle) for item in haystack)
    if isinstance(haystack, Mapping):
        return _is_key_of(needle, haystack) and needle in haystack
    raise ExpressionError(f'operator "in" not defined on {type_name(haystack)}')


def _is_key_of(key: Any, mapping: Mapping[Any, Any]) -> bool:
    """Say whether a key may be looked up, and refuse one of the wrong type."""
    if isinstance(key, str):
        return True
    if key is not None and type_name(mapping).startswith("map[string]"):
        raise ExpressionError(f"cannot use {type_name(key)} as a key of {type_name(mapping)}")
    return as_key(key) is not None or isinstance(mapping, dict)


def fetch(source: Any, key: Any, *, lenient: bool = False) -> Any:
    """Evaluate `source[key]`. With `lenient`, whatever is not there is nil."""
    if isinstance(source, dict | Mapping):
        if not _is_key_of(key, source):
            return None
        return source.get(key, "" if type(source) is StringMap and not lenient else None)
    if isinstance(source, list | tuple | str | bytes):
        if isinstance(key, str):
            raise ExpressionError(f"cannot fetch {key} from {type_name(source)}")
        if isinstance(source, str):
            spend(len(source) // CHARACTERS_PER_STEP)
            source = to_bytes(source)
        index = as_index(key)
        index += len(source) if index < 0 else 0
        if 0 <= index < len(source):
            return source[index]
        if not lenient:
            raise ExpressionError(f"index out of range: {index} (array length is {len(source)})")
    elif isinstance(source, GoObject) and (member := source.member(format_value(key))) is not None:
        return member
    if lenient:
        return None
    raise ExpressionError(f"cannot fetch {format_value(key)} from {type_name(source)}")


def take_slice(source: Any, start: Any, end: Any) -> Any:
    if isinstance(source, str):
        spend(len(source) // CHARACTERS_PER_STEP)
        text = byte_slice(source, as_index(start), as_index(end))
        allocate_text(len(text), text)
        return text
    if not isinstance(source, (*LISTS, bytes)):
        raise ExpressionError(f"cannot slice {type_name(source)}")
    items = source[as_index(start) : as_index(end)]
    allocate_items(len(items))
    return items


def _negate(value: Any) -> Any:
    if type(value) is int:
        return numbers.wrap(-value)
    if type(value) is float:
        return -value
    raise ExpressionError(f"invalid operation: - {type_name(value)}")


UNARY: dict[str, Callable[[Any], Any]] = {
    "-": _negate,
    "+": lambda value: value,
    "!": lambda value: not as_bool(value),
    "not": lambda value: not as_bool(value),
}
BINARY: dict[str, Binary] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _ordering("<", operator.lt),
    ">": _ordering(">", operator.gt),
    "<=": _ordering("<=", operator.le),
    ">=": _ordering(">=", operator.ge),
    "+": _arithmetic("+", operator.add),
    "-": _arithmetic("-", operator.sub),
    "*": _arithmetic("*", operator.mul),
    "/": _on_floats("/", numbers.divide),
    "**": _on_floats("**", numbers.power),
    "^": _on_floats("^", numbers.power),
    "%": _modulo,
    "..": _range,
    "in": _is_in,
    "matches": _on_strings(lambda text, pattern: regex.is_match(pattern, text)),
    "contains": _on_strings(operator.contains),
    "startsWith": _on_strings(str.startswith),
    "endsWith": _on_strings(str.endswith),
}

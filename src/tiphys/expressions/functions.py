"""Functions and methods that expressions call, with Go's checks on their arguments."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import CHARACTERS_PER_STEP, allocate, allocate_items, spend
from tiphys.expressions.values import LIST_TYPE, LISTS, MAP_TYPE, GoObject, type_name

# A signature's short names for Go's types.
GO_TYPES = {
    "list": LIST_TYPE,
    "map": MAP_TYPE,
    "float": "float64",
    "time": "time.Time",
    "duration": "time.Duration",
    "zone": "*time.Location",
    "version": "*semver.Version",
}
_ZERO_VALUES: dict[str, Callable[[], Any]] = {
    "string": str,
    "int": int,
    "float64": float,
    "bool": bool,
    MAP_TYPE: dict,
}


class Function(GoObject):
    """A callable value.

    A signature reads "string int? -> list": `?` marks an optional argument, `...` any number of
    them, and the result's type is given where expr knows it before running.
    """

    __slots__ = ("_implementation", "_required", "_rest", "_types", "result")
    go_type = "func"

    def __init__(self, signature: str, implementation: Callable[..., Any]) -> None:
        parameters, _, result = signature.partition("->")
        words = parameters.split()
        self._implementation = implementation
        self._types = [GO_TYPES.get(word.rstrip("?."), word.rstrip("?.")) for word in words]
        self._required = sum(not word.endswith(("?", "...")) for word in words)
        self._rest = bool(words) and words[-1].endswith("...")
        self.result = GO_TYPES.get(result.strip(), result.strip()) or None

    def __str__(self) -> str:
        return "func"

    def json_value(self) -> Any:
        raise ExpressionError("json: unsupported type: func; call the function with ()")

    def bound_to(self, receiver: Any) -> "Function":
        method = Function("", lambda *arguments: self._implementation(receiver, *arguments))
        method._types, method._required, method._rest = self._types, self._required, self._rest
        return method

    def check_count(self, name: str, count: int) -> None:
        if count < self._required:
            raise ExpressionError(f"not enough arguments to call {name}")
        if count > len(self._types) and not self._rest:
            raise ExpressionError(f"too many arguments to call {name}")

    def call(self, name: str, arguments: Sequence[Any], *, nil_is_zero: bool) -> Any:
        """Call with checked arguments, and charge for what goes in and what comes out."""
        self.check_count(name, len(arguments))
        last = len(self._types) - 1
        checked = [
            _check(name, self._types[min(index, last)], argument, nil_is_zero)
            for index, argument in enumerate(arguments)
        ]
        result = self._implementation(*checked)
        if isinstance(result, str):
            allocate(len(result))
        elif isinstance(result, list | dict):
            allocate_items(len(result))
        return result


class ConstantCost(Function):
    """A function whose cost does not grow with its arguments, and whose result is not new."""

    __slots__ = ()

    def call(self, name: str, arguments: Sequence[Any], *, nil_is_zero: bool) -> Any:
        self.check_count(name, len(arguments))
        return self._implementation(*arguments)


def _check(name: str, wanted: str, value: Any, nil_is_zero: bool) -> Any:
    if isinstance(value, str):
        spend(4 + len(value) // CHARACTERS_PER_STEP)
    else:
        spend(4 + len(value) if isinstance(value, list | dict) else 4)
    if wanted == "any" or (found := type_name(value)) == wanted:
        return value
    if value is None and nil_is_zero and wanted in _ZERO_VALUES:
        return _ZERO_VALUES[wanted]()
    if wanted == MAP_TYPE and isinstance(value, Mapping):
        return value
    if wanted == "list-or-nil" and (value is None or isinstance(value, LISTS)):
        return value or []
    if found == "int" and wanted == "float64":
        return float(value)
    if found == "int" and wanted == "time.Duration":
        return value
    found = "nil" if value is None else found
    raise ExpressionError(f"cannot use {found} as argument (type {wanted}) to call {name}")

"""Sprig's functions for defaults, JSON and types."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.sprig.conventions import forgiving, is_empty, with_must_twins
from tiphys.expressions.values import GoObject, equal, from_json, to_json, type_name

_pretty_json = partial(to_json, indent="  ")


def _default(fallback: Any, given: Any = None, *ignored: Any) -> Any:
    return fallback if is_empty(given) else given


def _deep_copy(value: Any) -> Any:
    if not isinstance(value, list | Mapping):
        return value
    spend(len(value) * 2)
    allocate_items(len(value) + 1)
    if isinstance(value, list):
        return type(value)(map(_deep_copy, value))
    pairs = [(key, _deep_copy(item)) for key, item in value.items()]
    return type(value)(pairs) if isinstance(value, dict) else dict(pairs)


def _kind(value: Any) -> str:
    name = type_name(value)
    if isinstance(value, GoObject) and name != "func":
        if hasattr(value, "__int__"):
            return "int64" if name == "time.Duration" else "int"
        return "ptr" if name.startswith("*") else "struct"
    if name.startswith(("[]", "map[")):
        return "slice" if name.startswith("[]") else "map"
    return "invalid" if value is None else name


def _fail(message: str) -> NoReturn:
    raise ExpressionError(message)


FUNCTIONS = {
    "default": Function("any any...", _default),
    "empty": Function("any", is_empty),
    "coalesce": Function(
        "any...", lambda *items: next((x for x in items if not is_empty(x)), None)
    ),
    "all": Function("any...", lambda *items: not any(map(is_empty, items))),
    "any": Function("any...", lambda *items: not all(map(is_empty, items))),
    "ternary": Function("any any bool", lambda then, otherwise, test: then if test else otherwise),
    "fail": Function("string", _fail),
    "fromJson": Function("string", forgiving(from_json, lambda message: None)),
    "toJson": Function("any", forgiving(to_json, lambda message: "")),
    "toPrettyJson": Function("any", forgiving(_pretty_json, lambda message: "")),
    "mustFromJson": Function("string", from_json),
    "mustToJson": Function("any", to_json),
    "mustToPrettyJson": Function("any", _pretty_json),
    **with_must_twins(
        {
            "toRawJson": Function("any", partial(to_json, escape_markup=False)),
            "deepCopy": Function("any", _deep_copy),
        }
    ),
    "deepEqual": Function("any any", partial(equal, exact=True)),
    "typeOf": Function("any", type_name),
    "typeIs": Function("string any", lambda name, value: type_name(value) == name),
    "typeIsLike": Function(
        "string any", lambda name, value: type_name(value) in (name, f"*{name}")
    ),
    "kindOf": Function("any", _kind),
    "kindIs": Function("string any", lambda name, value: _kind(value) == name),
}

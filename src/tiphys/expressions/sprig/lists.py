"""Sprig's list functions. They compare exactly: 1 is not 1.0."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.language.builtins import concatenate, unique
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.sprig.conventions import (
    is_empty,
    to_integer,
    to_text,
    to_texts,
    with_must_twins,
)
from tiphys.expressions.values import LISTS, NilList, equal, type_name


def _has(needle: Any, items: Any) -> bool:
    if items is None:
        return False
    if not isinstance(items, LISTS):
        raise ExpressionError(f"Cannot find has on type {type_name(items)}")
    spend(len(items))
    return any(equal(needle, item, exact=True) for item in items)


def _slice(items: Sequence[Any], start: Any = 0, *others: Any) -> Any:
    if not items:
        return None
    first, last = to_integer(start), to_integer(others[0]) if others else len(items)
    if not 0 <= first <= last <= len(items):
        raise ExpressionError(
            f"slice index out of bounds [{first}:{last}] with length {len(items)}"
        )
    return items[first:last]


def _chunk(size: int, items: Sequence[Any]) -> list[Sequence[Any]]:
    if size < 1:
        raise ExpressionError(f"cannot make chunks of {size} items")
    allocate_items(len(items))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _sort_alphabetically(items: Any) -> list[str]:
    return sorted(to_texts(items)) if isinstance(items, LISTS) else [to_text(items)]


FUNCTIONS = {
    "list": Function("any...", lambda *items: list(items)),
    "tuple": Function("any...", lambda *items: list(items)),
    "concat": Function("list...", concatenate),
    "sortAlpha": Function("any", _sort_alphabetically),
    **with_must_twins(
        {
            "first": Function("list", lambda items: items[0] if items else None),
            "last": Function("list", lambda items: items[-1] if items else None),
            "rest": Function("list", lambda items: items[1:] if items else NilList()),
            "initial": Function("list", lambda items: items[:-1] if items else NilList()),
            "append": Function("list any", lambda items, item: [*items, item]),
            "push": Function("list any", lambda items, item: [*items, item]),
            "prepend": Function("list any", lambda items, item: [item, *items]),
            "reverse": Function("list", lambda items: items[::-1]),
            "uniq": Function("list", partial(unique, exact=True)),
            "without": Function(
                "list any...", lambda xs, *out: [x for x in xs if not _has(x, out)]
            ),
            "has": Function("any any", _has),
            "compact": Function("list", lambda items: [x for x in items if not is_empty(x)]),
            "slice": Function("list any...", _slice),
            "chunk": Function("int list", _chunk),
        }
    ),
}

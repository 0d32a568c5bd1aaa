"""The differences between two values in their JSON form, each with the path that leads to it."""

import difflib
from collections.abc import Iterator
from typing import Any

import msgspec

from tiphys.results.steps import Data

_MOST_LINES_MATCHED = 5000  # Matching lines takes up to the square of their number.


class Change(Data, frozen=True, kw_only=True):
    """A side is None if it lacks the value."""

    path: str  # Such as `templates[train].container.image`.
    left: Any = None
    right: Any = None
    lines: list[str] = []  # For text of several lines, a unified diff.


def changes(path: str, left: Any, right: Any) -> Iterator[Change]:
    """Items that have names are matched by them, so one insertion is one change."""
    # `1 == True` in Python, and a spec that says one in place of the other has changed.
    if left == right and _encoded(left) == _encoded(right):
        return
    if isinstance(left, dict) and isinstance(right, dict):
        for key in left | right:
            yield from changes(f"{path}.{key}" if path else key, left.get(key), right.get(key))
    elif (ours := _by_name(left)) is not None and (theirs := _by_name(right)) is not None:
        for name in ours | theirs:
            yield from changes(f"{path}[{name}]", ours.get(name), theirs.get(name))
        orders = [name for name in ours if name in theirs], [n for n in theirs if n in ours]
        if orders[0] != orders[1] and not path.endswith(("templates", "tasks", "parameters")):
            yield Change(path=f"{path} (order)", left=orders[0], right=orders[1])
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, pair in enumerate(zip(left, right, strict=True)):
            yield from changes(f"{path}[{index}]", *pair)
    elif path.endswith("steps") and isinstance(left, list) and isinstance(right, list):
        yield from _changed_groups(path, left, right)
    else:
        yield Change(path=path, left=left, right=right, lines=_lines(left, right))


def _changed_groups(path: str, left: list[Any], right: list[Any]) -> Iterator[Change]:
    """A steps template that has gained or lost a group."""
    sides = [[_by_name(group) or {} for group in side] for side in (left, right)]
    ours, theirs = ({k: v for group in side for k, v in group.items()} for side in sides)
    for name in ours | theirs:
        yield from changes(f"{path}[{name}]", ours.get(name), theirs.get(name))
    first, second = ([list(group) for group in side] for side in sides)
    yield Change(path=f"{path} (order)", left=first, right=second)


def _encoded(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _by_name(items: Any) -> dict[str, Any] | None:
    if items is None:
        return {}
    if not isinstance(items, list) or not all(isinstance(each, dict) for each in items):
        return None
    named = {each["name"]: each for each in items if isinstance(each.get("name"), str)}
    return named if items and len(named) == len(items) else None


def _lines(left: Any, right: Any) -> list[str]:
    if not (isinstance(left, str) and isinstance(right, str)) or "\n" not in left + right:
        return []
    ours, theirs = left.split("\n"), right.split("\n")
    if max(len(ours), len(theirs)) > _MOST_LINES_MATCHED:
        return []
    return list(difflib.unified_diff(ours, theirs, lineterm="", n=2))[2:]

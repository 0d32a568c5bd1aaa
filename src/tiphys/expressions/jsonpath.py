"""The JSONPath of Argo's `jsonpath()` function, whose rules are evilmonkeyinc/jsonpath's.

A path that names one place gives that value, or an error. A step that selects many gives a list,
and the rest of the path is tried on each; what fails or is null is left out.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.jsonpath_filters import Script, Selector, is_selected, parse_script
from tiphys.expressions.limits import (
    allocate_items,
    cached_parser,
    check_nesting,
    metered,
    or_none,
    spend,
)
from tiphys.expressions.numbers import parse_int
from tiphys.expressions.text import byte_length
from tiphys.expressions.values import LISTS, sorted_keys, type_name

_NAME = re.compile(r"[^.\[]+")
# Inside a filter, a name also ends at an operator.
_NAME_IN_SCRIPT = re.compile(r"\*|[^.\[\]()\s|&=!<>+\-*/%,]+")
_SPACE = re.compile(r"\s*")
_ARGUMENT = re.compile(r"""'((?:\\'|[^'])*+)'|"((?:\\"|[^"])*+)"|([+-]?[0-9]+)""")


class _Step(NamedTuple):
    kind: str
    arguments: Sequence[Any] = ()


@metered
def query(value: Any, path: str) -> Any:
    return _parse(path)(value, value)


@cached_parser
def _parse(path: str) -> Selector:
    try:
        if not path.startswith(("$", "@")):
            raise ExpressionError("a path begins with '$'")
        selector, end = _read_path(path, 0, 0)
        if end < len(path):
            raise _unexpected(path, end)
    except ExpressionError as error:
        raise ExpressionError(f"invalid JSONPath selector '{path}' {error}") from None
    return selector


def _unexpected(path: str, position: int) -> ExpressionError:
    if position >= len(path):
        return ExpressionError("unexpected end")
    return ExpressionError(f"unexpected token '{path[position]}' at index {position}")


def _skip_space(path: str, position: int) -> int:
    return match.end() if (match := _SPACE.match(path, position)) else position


def _read_path(path: str, position: int, depth: int) -> tuple[Selector, int]:
    from_root, position = path[position] == "$", position + 1
    steps: list[_Step] = []
    while path.startswith((".", "["), position):
        check_nesting(len(steps))
        is_descent = path.startswith("..", position)
        if is_descent:
            steps.append(_Step("recursive"))
        position += 2 if is_descent else path[position] == "."
        if path.startswith("[", position):
            step, position = _read_subscript(path, _skip_space(path, position + 1), depth)
            steps.append(step)
        elif match := (_NAME_IN_SCRIPT if depth else _NAME).match(path, position):
            name, position = match[0].strip(), match.end()
            steps.append(_Step({"*": "wildcard", "length": "length"}.get(name, "key"), [name]))
        elif not is_descent:
            raise _unexpected(path, position)
    return lambda root, current: _follow(steps, root, root if from_root else current), position


def _read_subscript(path: str, position: int, depth: int) -> tuple[_Step, int]:
    if path.startswith("*", position):
        step, position = _Step("wildcard"), position + 1
    elif path.startswith("?(", position):
        script, position = parse_script(path, position + 1, depth + 1, _read_path)
        step = _Step("filter", [script])
    else:
        step, position = _read_arguments(path, position, depth)
    position = _skip_space(path, position)
    if not path.startswith("]", position):
        raise _unexpected(path, position)
    return step, position + 1


def _read_arguments(path: str, position: int, depth: int) -> tuple[_Step, int]:
    arguments: list[Any] = []
    separators: set[str] = set()
    while True:
        argument: int | str | Script | None = None
        if path.startswith("(", position):
            argument, position = parse_script(path, position, depth + 1, _read_path)
        elif match := _ARGUMENT.match(path, position):
            mark, position = match[0][0], match.end()
            argument = (
                parse_int(match[3]) if match[3] else match[0][1:-1].replace("\\" + mark, mark)
            )
        arguments.append(argument)
        position = _skip_space(path, position)
        if not path.startswith((",", ":"), position):
            break
        separators.add(path[position])
        position = _skip_space(path, position + 1)
    if separators == {":"} and len(arguments) <= 3:
        return _Step("range", [*arguments, None][:3]), position
    if ":" in separators or None in arguments:
        raise _unexpected(path, position)
    if separators:
        return _Step("union", arguments), position
    return _Step("index" if isinstance(arguments[0], int) else "key", arguments), position


def _follow(steps: Sequence[_Step], root: Any, value: Any) -> Any:
    for position, (kind, arguments) in enumerate(steps, 1):
        spend(4 + len(arguments))
        rest = steps[position:]
        if kind == "recursive":
            return _descend(rest, root, value)
        if kind != "filter":
            arguments = [item(root, value) if callable(item) else item for item in arguments]
        if kind in ("key", "index", "length"):
            value = _length(value) if kind == "length" else _child(value, arguments[0])
            continue
        value = _SELECTIONS[kind](root, value, *arguments)
        allocate_items(len(value))
        # An index picks among what a slice, union or filter chose, but goes into what * chose.
        if rest and (kind == "wildcard" or rest[0].kind != "index"):
            results = (or_none(_follow, rest, root, item) for item in value)
            return [result for result in results if result is not None]
    return value


def _wrong_target(kind: str, wanted: str, value: Any) -> ExpressionError:
    return ExpressionError(
        f"{kind}: invalid token target. expected [{wanted}] got [{type_name(value)}]"
    )


def _whole(kind: str, value: Any) -> int:
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise ExpressionError(
        f"{kind}: invalid token argument. expected [int] got [{type_name(value)}]"
    )


def _child(value: Any, key: Any) -> Any:
    if isinstance(key, str):
        if not isinstance(value, Mapping):
            raise _wrong_target("key", "map", value)
        if key not in value:
            raise ExpressionError(f"key: invalid token key '{key}' not found")
        return value[key]
    if not isinstance(value, LISTS):
        raise _wrong_target("index", "array slice", value)
    if not -len(value) <= (index := _whole("index", key)) < len(value):
        raise ExpressionError("index: invalid token out of range")
    return value[index]


def _length(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.get("length", len(value))
    if isinstance(value, str):
        return byte_length(value)
    return len(_children("length", value))


def _children(kind: str, value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        spend(len(value))
        return [value[key] for key in sorted_keys(value)]
    if isinstance(value, LISTS):
        return value
    raise _wrong_target(kind, "array map slice", value)


def _range(root: Any, value: Any, *bounds: Any) -> Sequence[Any]:
    if not isinstance(value, LISTS):
        raise _wrong_target("range", "array slice", value)
    start, end, step = (None if bound is None else _whole("range", bound) for bound in bounds)
    if step == 0:
        raise ExpressionError("range: invalid token out of range")
    return value[start:end][::step]


def _union(root: Any, value: Any, *keys: Any) -> Sequence[Any]:
    if all(isinstance(key, str) for key in keys):
        if not isinstance(value, Mapping):
            raise _wrong_target("union", "map", value)
        return [value[key] for key in keys if key in value]
    indexes = [_whole("union", key) for key in keys]
    if not isinstance(value, LISTS):
        raise _wrong_target("union", "array slice", value)
    return [value[index] for index in indexes if -len(value) <= index < len(value)]


def _filter(root: Any, value: Any, script: Script) -> Sequence[Any]:
    return [item for item in _children("filter", value) if is_selected(script, root, item)]


def _descendants(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        spend(4)
        if (value := pending.pop()) is not None:
            yield value
        if isinstance(value, list | tuple | Mapping):
            pending.extend(reversed(_children("recursive", value)))


def _descend(steps: Sequence[_Step], root: Any, value: Any) -> list[Any]:
    found: list[Any] = []
    for descendant in _descendants(value):
        result = or_none(_follow, steps, root, descendant)
        if steps and isinstance(result, LISTS):
            allocate_items(len(result))
            found.extend(result)
        elif result is not None:
            found.append(result)
    return found


_SELECTIONS: dict[str, Callable[..., Sequence[Any]]] = {
    "wildcard": lambda root, value, *name: _children("wildcard", value),
    "range": _range,
    "union": _union,
    "filter": _filter,
}

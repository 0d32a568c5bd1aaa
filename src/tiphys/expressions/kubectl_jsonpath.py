"""kubectl's JSONPath templates, which a resource template's `jsonPath` outputs use.

Text stands for itself and `{...}` for what a path finds, separated by spaces. A missing key finds
nothing. `{range PATH}...{end}` repeats what it encloses.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.language.lexer import read_tokens
from tiphys.expressions.limits import (
    allocate,
    allocate_items,
    cached_parser,
    check_nesting,
    check_terms,
    metered,
    spend,
)
from tiphys.expressions.numbers import parse_float, parse_int
from tiphys.expressions.values import LISTS, format_value, sorted_keys, to_json, type_name

_Step = Callable[[list[Any]], list[Any]]
_Path = list[_Step]
# A path to print, or a path to range over with the body to repeat.
_Template = list[tuple[_Path, "_Template | None"]]

_QUOTED = r"""(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')"""
_FIELD = r"(?:\\.|[^\s.,\[\]$@{}\\])*+"
_PART = re.compile(rf"(?P<text>[^{{]+)|\{{(?P<action>(?:{_QUOTED}|[^}}\n\"'])*+)\}}|\{{")
_KEYWORD = re.compile(r" *(range|end)(?![^\s.\[$@])")
_TOKEN = re.compile(
    rf"""(?P<skipped>[ @$])
      | \[\?\((?P<filter>(?:{_QUOTED}|[^)"'])*+)\)\]
      | \[(?P<subscript>[^\]]*)\]
      | \.\.(?P<descent>(?=\w){_FIELD}|)
      | \.(?P<field>{_FIELD})
      | (?P<quoted>{_QUOTED})
      | (?P<number>[+\-0-9][0-9.]*)
      | (?P<word>\w+)
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_SLICE = re.compile(r"(-?[0-9]{1,18})?(?:(:)(-?[0-9]{1,18})?(?::(-?[0-9]{1,18})?)?)?")
_COMPARISON = re.compile(r"([^!<>=]++)([!<>=]++)(.+)")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


@metered
def render(value: Any, template: str) -> str:
    """Return what `kubectl get -o jsonpath=TEMPLATE` prints. Keep integers in `value` as ints."""
    parsed = _parse(template)
    try:
        return "".join(_render(parsed, value))
    except ExpressionError as error:
        raise ExpressionError(f"error executing jsonpath {template}: {error}") from None


def _render(template: _Template, value: Any) -> Iterator[str]:
    for path, body in template:
        for index, found in enumerate(_follow(path, [value])):
            if body is not None:
                yield from _render(body, found)
                continue
            is_scalar = isinstance(found, str | int | float)
            text = format_value(found) if is_scalar else to_json(found)
            allocate(len(text))
            yield " " + text if index else text


def _follow(path: _Path, values: list[Any]) -> list[Any]:
    for step in path:
        spend(4 + len(values))
        values = step(values)
        allocate_items(len(values))
    return values


@cached_parser
def _parse(template: str) -> _Template:
    open_bodies: list[_Template] = [[]]
    try:
        for count, match in enumerate(_PART.finditer(template)):
            check_terms(count)
            if match["text"]:
                open_bodies[-1].append(([partial(_text, match["text"])], None))
            elif match["action"] is None:
                raise ExpressionError("unclosed action")
            else:
                _add_action(match["action"], open_bodies)
    except ExpressionError as error:
        raise ExpressionError(f"error parsing jsonpath {template}, {error}") from None
    return open_bodies[0]


def _add_action(action: str, open_bodies: list[_Template]) -> None:
    keyword = _KEYWORD.match(action)
    if not keyword:
        open_bodies[-1].append((_parse_path(action), None))
    elif keyword[1] == "range":
        check_nesting(len(open_bodies))
        body: _Template = []
        open_bodies[-1].append((_parse_path(action[keyword.end() :]), body))
        open_bodies.append(body)
    elif len(open_bodies) > 1:
        open_bodies.pop()
    else:
        raise ExpressionError("not in range, nothing to end")


def _parse_path(text: str) -> _Path:
    path: _Path = []
    for match in _TOKEN.finditer(text):
        check_terms(len(path))
        token = match[str(match.lastgroup)]
        match match.lastgroup:
            case "filter":
                path.append(_parse_filter(token))
            case "subscript":
                paths = [_parse_subscript(part.strip(" ")) for part in token.split(",")]
                path.append(partial(_union, paths))
            case "descent":
                path += [_descend, _parse_field(token)] if token else [_descend]
            case "field":
                path.append(_parse_field(token))
            case "quoted":
                path.append(partial(_text, next(read_tokens(token)).text))
            case "number":
                number = whole if (whole := parse_int(token)) is not None else parse_float(token)
                if number is None:
                    raise ExpressionError(f"cannot parse number {token}")
                path.append(partial(_constant, number))
            case "word" if token in ("true", "false"):
                path.append(partial(_constant, token == "true"))
            case "word":
                raise ExpressionError(f"unrecognized identifier {token}")
            case "stray":
                raise ExpressionError(f"unrecognized character in action: {token!r}")
    return path


def _parse_field(name: str) -> _Step:
    return _wildcard if name == "*" else partial(_field, name.replace("\\", ""))


def _parse_subscript(text: str) -> _Path:
    if re.fullmatch(r"'[^']*'", text):
        return _parse_path("." + text[1:-1])
    if not (match := _SLICE.fullmatch(":" if text == "*" else text)):
        raise ExpressionError(f"invalid array index {text}")
    start, end, step = (int(bound) if bound else None for bound in match.group(1, 3, 4))
    if not match[2]:
        end = (start or 0) + 1 or None
    if step is not None and step <= 0:
        raise ExpressionError("step must be > 0")
    return [partial(_slice, start or 0, end, step)]


def _parse_filter(text: str) -> _Step:
    if not (match := _COMPARISON.fullmatch(text)):
        path = _parse_path(text)
        return partial(_filter, lambda item: bool(_follow(path, [item])))
    if match[2] not in _COMPARISONS:
        raise ExpressionError(f"unrecognized filter operator {match[2]}")
    return partial(
        _filter, partial(_compare, _parse_path(match[1]), match[2], _parse_path(match[3]))
    )


def _text(text: str, values: list[Any]) -> list[Any]:
    return [text]


def _constant(constant: Any, values: list[Any]) -> list[Any]:
    return [constant] * len(values)


def _field(name: str, values: list[Any]) -> list[Any]:
    return [value[name] for value in values if isinstance(value, Mapping) and name in value]


def _children(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted_keys(value)]
    children = value if isinstance(value, LISTS) else ()
    spend(1 + len(children))
    return children


def _wildcard(values: list[Any]) -> list[Any]:
    return [child for value in values for child in _children(value)]


def _descend(values: list[Any]) -> list[Any]:
    found, pending = [], values[::-1]
    while pending:
        if children := _children(value := pending.pop()):
            found.append(value)
            pending.extend(reversed(children))
    return found


def _union(paths: list[_Path], values: list[Any]) -> list[Any]:
    return [found for path in paths for found in _follow(path, values)]


def _slice(start: int, end: int | None, step: int | None, values: list[Any]) -> list[Any]:
    found: list[Any] = []
    for value in values:
        if value is None:
            continue
        if not isinstance(value, LISTS):
            raise ExpressionError(f"{type_name(value)} is not array or slice")
        size = len(value)
        first = start + size if start < 0 else start
        last = size if end is None else end + size if end < 0 else end
        if first == last:
            continue
        for index in (first, last - 1):
            if not 0 <= index < size:
                raise ExpressionError(f"array index out of bounds: index {index}, length {size}")
        if first > last:
            raise ExpressionError(f"starting index {first} is greater than ending index {last}")
        spend(last - first)
        found.extend(value[first:last:step])
    return found


def _filter(keeps: Callable[[Any], bool], values: list[Any]) -> list[Any]:
    for value in values:
        if not isinstance(value, LISTS):
            raise ExpressionError(
                f"{type_name(value)} is not array or slice and cannot be filtered"
            )
    return [item for item in _wildcard(values) if keeps(item)]


def _compare(left: _Path, symbol: str, right: _Path, item: Any) -> bool:
    sides = []
    for path in (left, right):
        if not (found := _follow(path, [item])):
            return False
        if len(found) > 1:
            raise ExpressionError("can only compare one element at a time")
        sides.append(found[0])
    comparable = (str, int, float, bool) if symbol in ("==", "!=") else (str, int, float)
    if any(type(side) not in comparable for side in sides):
        raise ExpressionError("invalid type for comparison")
    if type(sides[0]) is not type(sides[1]):
        raise ExpressionError("incompatible types for comparison")
    return bool(_COMPARISONS[symbol](*sides))

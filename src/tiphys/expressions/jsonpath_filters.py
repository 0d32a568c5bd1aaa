"""What stands between the parentheses of a JSONPath filter: `[?(@.price < 10)]`."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tiphys.expressions import numbers, regex
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import check_nesting, check_terms, or_none, spend
from tiphys.expressions.values import LISTS, NUMBERS, format_value, from_json

# Both take the document's root and the current item.
Script = Callable[[Any, Any], Any]
Selector = Script
PathReader = Callable[[str, int, int], tuple[Selector, int]]

_LEVELS = (
    ("||",),
    ("&&",),
    ("==", "!="),
    ("<=", ">=", "<", ">", "=~", "in", "not in"),
    ("+", "-"),
    ("*", "/", "%"),
    ("**",),
)
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_OPERATOR = re.compile(r"\s*(\|\||&&|[=!<>]=|=~|\*\*|[<>+\-*/%]|not in\b|in\b)")
_OPERAND = re.compile(
    r"""\s*(?: (?P<mark>[(\[!$@]) | (?P<string>'[^']*'|"[^"]*") | (?P<map>\{[^}]*\})
      | /(?P<pattern>(?:\\.|[^/\\])*+/[ims]*)
      | (?P<number>[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w)) | (?P<word>\w+))""",
    re.VERBOSE,
)
_PUNCTUATION = re.compile(r"\s*([)\],])")
_WORDS = {"true": True, "false": False, "null": None, "nil": None}


class _Word(str):
    """Text without quotes. It serves as a pattern or a key, but equals no string."""


def parse_script(text: str, position: int, depth: int, read_path: PathReader) -> tuple[Script, int]:
    """Read from an opening parenthesis to its partner; return the script and where it ends."""
    parser = _Parser(text, position, read_path)
    return parser.operand(depth), parser.position


def is_selected(script: Script, root: Any, item: Any) -> bool:
    """Say whether a filter keeps an item. One that lacks a key that it reads is dropped."""
    spend(4)
    return bool(or_none(script, root, item))


class _Parser:
    def __init__(self, text: str, position: int, read_path: PathReader) -> None:
        self.text = text
        self.position = position
        self.read_path = read_path
        self.terms = 0

    def unexpected(self) -> ExpressionError:
        return ExpressionError(f"invalid expression at index {self.position}")

    def accept(self, mark: str) -> bool:
        match = _PUNCTUATION.match(self.text, self.position)
        if match and match[1] == mark:
            self.position = match.end()
            return True
        return False

    def expression(self, lowest: int, depth: int) -> Script:
        first = self.operand(depth)
        chain: list[tuple[Callable[[Any, Any], Any], Script]] = []
        while match := _OPERATOR.match(self.text, self.position):
            if _PRECEDENCE[match[1]] < lowest:
                break
            self.position = match.end()
            if match[1] == "not in" and not chain:
                first = partial(or_none, first)  # What is missing is in no list.
            level = _PRECEDENCE[match[1]] + (match[1] != "**")
            chain.append((_OPERATIONS[match[1]], self.expression(level, depth + 1)))

        def run(root: Any, item: Any) -> Any:
            spend(len(chain) * 4)
            value = first(root, item)
            for operation, right in chain:
                value = operation(value, right(root, item))
            return value

        return run if chain else first

    def operand(self, depth: int) -> Script:
        self.terms += 1
        check_terms(self.terms)
        check_nesting(depth)
        if not (match := _OPERAND.match(self.text, self.position)):
            raise self.unexpected()
        self.position = match.end()
        match match["mark"]:
            case "(":
                inner = self.expression(0, depth + 1)
                if not self.accept(")"):
                    raise self.unexpected()
                return inner
            case "[":
                return self.items(depth + 1)
            case "!":
                negated = self.operand(depth + 1)
                return lambda root, item: not _boolean(negated(root, item))
            case "$" | "@":
                selector, self.position = self.read_path(self.text, self.position - 1, depth + 1)
                return selector
        value = _constant(str(match.lastgroup), match[str(match.lastgroup)])
        return lambda root, item: value

    def items(self, depth: int) -> Script:
        scripts: list[Script] = []
        while not self.accept("]"):
            if scripts and not self.accept(","):
                raise self.unexpected()
            scripts.append(self.operand(depth))

        def run(root: Any, item: Any) -> list[Any]:
            spend(len(scripts))
            return [script(root, item) for script in scripts]

        return run


def _constant(kind: str, text: str) -> Any:
    match kind:
        case "string":
            return text[1:-1]
        case "number":
            return float(text)
        case "map":
            return from_json(text)
        case "pattern":
            pattern, _, flags = text.rpartition("/")
            return f"(?{flags}){pattern}" if flags else pattern
    return _WORDS.get(text, _Word(text))


def _number(value: Any) -> float:
    if type(value) in NUMBERS:
        return float(value)
    raise ExpressionError("invalid expression. invalid argument. expected number")


def _boolean(value: Any) -> bool:
    if value in (None, 0, 1):
        return bool(value)
    raise ExpressionError("invalid expression. invalid argument. expected boolean")


def _same(left: Any, right: Any) -> bool:
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return bool(left == right)
    return (type(left) is str) == (type(right) is str) and format_value(left) == format_value(right)


def _is_in(needle: Any, haystack: Any) -> bool:
    items = list(haystack.values()) if isinstance(haystack, Mapping) else haystack
    if not isinstance(items, LISTS):
        raise ExpressionError("invalid expression. invalid argument. expected array, map, or slice")
    spend(len(items) * 4)
    return any(_same(needle, item) for item in items)


def _modulo(left: float, right: float) -> float:
    if not (left.is_integer() and right.is_integer() and right):
        raise ExpressionError("invalid expression. invalid argument. expected integer")
    return numbers.float_remainder(left, right)


def _numeric(apply: Callable[[float, float], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: apply(_number(left), _number(right))


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "||": lambda left, right: _boolean(left) | _boolean(right),
    "&&": lambda left, right: _boolean(left) & _boolean(right),
    "==": _same,
    "!=": lambda left, right: not _same(left, right),
    "=~": lambda left, right: regex.is_match(format_value(right), format_value(left)),
    "in": _is_in,
    "not in": lambda left, right: not _is_in(left, right),
    "<": _numeric(operator.lt),
    ">": _numeric(operator.gt),
    "<=": _numeric(operator.le),
    ">=": _numeric(operator.ge),
    "+": _numeric(operator.add),
    "-": _numeric(operator.sub),
    "*": _numeric(operator.mul),
    "/": _numeric(numbers.divide),
    "%": _numeric(_modulo),
    "**": _numeric(numbers.power),
}

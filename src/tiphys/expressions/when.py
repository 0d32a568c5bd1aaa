"""The `when` field, after substitution: govaluate's language, with bare words as strings."""

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from tiphys.expressions import numbers, regex
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import allocate, cached_parser, check_nesting, metered
from tiphys.expressions.values import equal, format_value
from tiphys.expressions.when_tokens import Token, check_order, read_tokens

_Stage = Callable[[], Any]

# Loosest first. Every operator groups to the left, ** and the two halves of "? :" included.
_LEVELS = (
    (",",),
    ("?", ":", "??"),
    ("||",),
    ("&&",),
    ("==", "!=", ">", ">=", "<", "<=", "=~", "!~", "in"),
    ("&", "|", "^"),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
    ("**",),
)
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}
_INFIX = {"SEPARATOR", "TERNARY", "LOGICALOP", "COMPARATOR", "MODIFIER"}
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _unsigned(number: float) -> int:
    return numbers.truncate(number) & numbers.UINT_MASK


_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": numbers.divide,
    "%": numbers.float_remainder,
    "**": numbers.power,
    "&": lambda a, b: numbers.truncate(a) & numbers.truncate(b),
    "|": lambda a, b: numbers.truncate(a) | numbers.truncate(b),
    "^": lambda a, b: numbers.truncate(a) ^ numbers.truncate(b),
    "<<": lambda a, b: (_unsigned(a) << min(_unsigned(b), 64)) & numbers.UINT_MASK,
    ">>": lambda a, b: _unsigned(a) >> min(_unsigned(b), 64),
}


@metered
def should_execute(text: str) -> bool:
    """Evaluate a condition whose tags have been replaced. An empty one is true."""
    if not text:
        return True
    stage = _parse(text)
    try:
        result = stage()
    except ExpressionError as error:
        # The spelling is Argo's, and people search for it.
        raise ExpressionError(f"Failed to evaluate 'when' expresion '{text}': {error}") from None
    if not isinstance(result, bool):
        raise ExpressionError(
            f"Expected boolean evaluation for '{text}'. Got {format_value(result)}"
        )
    return result


def check_when(text: str) -> None:
    """Raise if a condition does not parse. Nothing is evaluated."""
    if text:
        _parse(text)


@cached_parser
def _parse(text: str) -> _Stage:
    try:
        tokens = read_tokens(text)
        _plan(tokens)
    except ExpressionError as error:
        raise ExpressionError(f"Invalid 'when' expression '{text}': {error}") from None
    try:
        return _plan([Token("STRING", t.value) if t.kind == "VARIABLE" else t for t in tokens])
    except ExpressionError as error:
        raise ExpressionError(f"Failed to parse 'when' expression '{text}': {error}") from None


def _plan(tokens: list[Token]) -> _Stage:
    check_order(tokens)
    for before, token in pairwise(tokens):
        if token.kind == "STRING" and before.kind == "COMPARATOR" and "~" in before.value:
            regex.compile_pattern(token.value)
    rest = tokens[::-1]
    stage = _plan_operators(rest, 0, 0)
    if rest:
        # govaluate drops what follows, so that "(a == a) (b == c)" would be true.
        raise ExpressionError("Expected an operator next to a parenthesis")
    return stage


def _plan_operators(rest: list[Token], lowest: int, depth: int) -> _Stage:
    check_nesting(depth)
    first = _plan_value(rest, depth)
    chain: list[tuple[str, _Stage]] = []
    while rest and rest[-1].kind in _INFIX and _PRECEDENCE[rest[-1].value] >= lowest:
        symbol = rest.pop().value
        chain.append((symbol, _plan_operators(rest, _PRECEDENCE[symbol] + 1, depth + 1)))

    def run() -> Any:
        value = first()
        for symbol, right in chain:
            value = _apply(symbol, value, right)
        return value

    return run if chain else first


def _plan_value(rest: list[Token], depth: int) -> _Stage:
    if not rest or rest[-1].kind == "CLAUSE_CLOSE":
        return lambda: None
    kind, value = rest.pop()
    if kind == "CLAUSE":
        inner = _plan_operators(rest, 0, depth + 1)
        if not rest or rest.pop().kind != "CLAUSE_CLOSE":
            raise ExpressionError("Expected an operator next to a parenthesis")
        return inner
    if kind == "PREFIX":
        operand = _plan_value(rest, depth)
        return lambda: _apply_prefix(value, operand())
    if kind == "ACCESSOR":
        return lambda: _refuse_accessor(value[0])
    if kind == "TIME":
        return lambda: float(value.unix)
    if kind in _INFIX:
        raise ExpressionError(f"Unable to plan token kind: '{kind}', value: '{value}'")
    return lambda: value


def _refuse_accessor(name: str) -> None:
    raise ExpressionError(f"No parameter '{name}' found.")


def _apply_prefix(symbol: str, value: Any) -> Any:
    if type(value) is not (bool if symbol == "!" else float):
        raise ExpressionError(
            f"Value '{format_value(value)}' cannot be used with the prefix '{symbol}'"
        )
    if symbol == "!":
        return not value
    return -value if symbol == "-" else float(~numbers.truncate(value))


def _misuse(value: Any, role: str, symbol: str) -> ExpressionError:
    wanted = "bool" if role.endswith("operator") else "number"
    return ExpressionError(
        f"Value '{format_value(value)}' cannot be used with the {role} '{symbol}', "
        f"it is not a {wanted}"
    )


def _require(kind: type, role: str, symbol: str, *values: Any) -> None:
    for value in values:
        if type(value) is not kind:
            raise _misuse(value, role, symbol)


def _apply(symbol: str, left: Any, stage: _Stage) -> Any:
    if (symbol == "&&" and left is False) or (symbol == "||" and left is True):
        return left
    if symbol in (":", "??"):
        return stage() if left is None else left
    if symbol == "?" and left is False:
        return None
    right = stage()
    if symbol == "?":
        _require(bool, "ternary operator", symbol, left)
        return right
    if symbol in ("&&", "||"):
        _require(bool, "logical operator", symbol, left, right)
        return right
    if symbol == ",":
        items = left if isinstance(left, list) else [left]
        items.append(right)
        return items
    if symbol not in _ARITHMETIC:
        return _compare(symbol, left, right)
    if symbol == "+" and (isinstance(left, str) or isinstance(right, str)):
        text = format_value(left) + format_value(right)
        allocate(len(text))
        return text
    if symbol == "+" and type(right) is not float:
        raise _misuse(left, "modifier", symbol)
    _require(float, "modifier", symbol, left, right)
    return float(_ARITHMETIC[symbol](left, right))


def _compare(symbol: str, left: Any, right: Any) -> bool:
    if symbol in ("==", "!="):
        return equal(left, right) == (symbol == "==")
    if symbol == "in":
        _require(list, "comparator", symbol, right)
        return any(equal(left, item) for item in right)
    if symbol in ("=~", "!~"):
        _require(str, "comparator", symbol, left, right)
        return regex.is_match(right, left) == (symbol == "=~")
    if type(left) is not type(right) or type(left) not in (float, str):
        raise _misuse(left, "comparator", symbol)
    return bool(_ORDERINGS[symbol](left, right))

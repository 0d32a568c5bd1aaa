"""Sprig's arithmetic, which converts any argument to a number."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from tiphys.expressions import numbers
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.sprig.conventions import to_integer, to_number
from tiphys.expressions.values import format_value

_DIVISION_SCALE = 10**16


def _integers(apply: Callable[[int, int], int], *start: int) -> Callable[..., int]:
    def step(left: int, right: int) -> int:
        if not right and apply in (numbers.quotient, numbers.remainder):
            raise ExpressionError("runtime error: integer divide by zero")
        return numbers.wrap(apply(left, right))

    return lambda *values: reduce(step, map(to_integer, (*start, *values)))


def _decimal(value: Any) -> Fraction:
    if not math.isfinite(number := to_number(value)):
        raise ExpressionError(f"Cannot create a Decimal from {format_value(number)}")
    return Fraction(repr(number))


def _decimals(apply: Callable[[Fraction, Fraction], Fraction], *start: int) -> Callable[..., float]:
    """Calculate in decimal, so that addf(0.1, 0.2) is 0.3."""

    def step(left: Fraction, right: Fraction) -> Fraction:
        spend(20 + (left.numerator.bit_length() + left.denominator.bit_length()) // 8)
        return apply(left, right)

    def run(*values: Any) -> float:
        result = reduce(step, map(_decimal, (*start, *values)))
        try:
            return float(result)
        except OverflowError:
            return math.inf if result > 0 else -math.inf

    return run


def _divide(left: Fraction, right: Fraction) -> Fraction:
    if not right:
        raise ExpressionError("decimal division by 0")
    scaled = left / right * _DIVISION_SCALE
    rounded = math.floor(abs(scaled) + Fraction(1, 2))
    return Fraction(rounded if scaled >= 0 else -rounded, _DIVISION_SCALE)


def _round(value: Any, places: int, threshold: float = 0.5, *ignored: float) -> float:
    scale = numbers.power(10.0, float(places))
    scaled = to_number(value) * scale
    rounding = numbers.ceil if math.modf(scaled)[0] >= threshold else numbers.floor
    return numbers.divide(rounding(scaled), scale)


def _from_octal(value: Any) -> int:
    text = format_value(value)
    return int(text, 8) if re.fullmatch(r"[+-]?0*[0-7]{1,21}", text) else 0


def _until(start: int, stop: int, step: int) -> list[int]:
    if not step:
        return []
    allocate_items((stop - start) // step)
    return list(range(start, stop, step))


def _sequence(*bounds: int) -> str:
    if not 1 <= len(bounds) <= 3:
        return ""
    start, end = bounds[0] if bounds[1:] else 1, bounds[-1]
    direction = -1 if end < start else 1
    step = bounds[1] if len(bounds) == 3 else direction
    return " ".join(map(str, _until(start, end + direction, step)))


FUNCTIONS = {
    "atoi": Function("string", lambda text: numbers.parse_int(text) or 0),
    "int": Function("any", to_integer),
    "int64": Function("any", to_integer),
    "float64": Function("any", to_number),
    "toDecimal": Function("any", _from_octal),
    "add": Function("any...", _integers(operator.add, 0)),
    "add1": Function("any", _integers(operator.add, 1)),
    "sub": Function("any any", _integers(operator.sub)),
    "mul": Function("any any...", _integers(operator.mul)),
    "div": Function("any any", _integers(numbers.quotient)),
    "mod": Function("any any", _integers(numbers.remainder)),
    "max": Function("any any...", _integers(max)),
    "biggest": Function("any any...", _integers(max)),
    "min": Function("any any...", _integers(min)),
    "addf": Function("any...", _decimals(operator.add, 0)),
    "add1f": Function("any", _decimals(operator.add, 1)),
    "subf": Function("any any...", _decimals(operator.sub)),
    "mulf": Function("any any...", _decimals(operator.mul)),
    "divf": Function("any any...", _decimals(_divide)),
    "maxf": Function("any any...", lambda *values: max(map(to_number, values))),
    "minf": Function("any any...", lambda *values: min(map(to_number, values))),
    "ceil": Function("any", lambda value: numbers.ceil(to_number(value))),
    "floor": Function("any", lambda value: numbers.floor(to_number(value))),
    "round": Function("any int float...", _round),
    "until": Function("int", lambda count: _until(0, count, -1 if count < 0 else 1)),
    "untilStep": Function("int int int", _until),
    "seq": Function("int...", _sequence),
}

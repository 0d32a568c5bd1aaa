"""Go's 64-bit numbers: how they wrap, divide, parse and print."""

import math
import re

MAX_INT = (1 << 63) - 1
MIN_INT = -(1 << 63)
UINT_MASK = (1 << 64) - 1

_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"[+-]?0[xX][0-9a-fA-F.]+[pP][+-]?[0-9]+")
_SPECIAL = re.compile(r"[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)


def wrap(number: int) -> int:
    if MIN_INT <= number <= MAX_INT:
        return number
    return ((number - MIN_INT) & UINT_MASK) + MIN_INT


def truncate(number: float) -> int:
    """Convert as Go does on amd64, where whatever does not fit becomes the lowest integer."""
    return int(number) if MIN_INT <= number <= MAX_INT else MIN_INT


def quotient(left: int, right: int) -> int:
    """Divide toward zero."""
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def remainder(left: int, right: int) -> int:
    return left - right * quotient(left, right)


def divide(left: float, right: float) -> float:
    if right:
        return left / right
    if left == 0 or math.isnan(left):
        return math.nan
    return math.copysign(math.inf, left) * math.copysign(1, right)


def float_remainder(left: float, right: float) -> float:
    return math.nan if right == 0 or math.isinf(left) else math.fmod(left, right)


def power(base: float, exponent: float) -> float:
    try:
        if 0 < abs(exponent) < 1024 and 1e-300 < abs(base) < 1e300:
            return _power_by_squaring(base, exponent)
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def _power_by_squaring(base: float, exponent: float) -> float:
    # Go multiplies repeatedly, and its last digit often differs from C's pow().
    if abs(exponent) == 0.5:
        return math.sqrt(base) if exponent > 0 else 1 / math.sqrt(base)
    part, whole = math.modf(abs(exponent))
    if part > 0.5:
        part, whole = part - 1, whole + 1
    result, scale = math.exp(part * math.log(base)) if part else 1.0, 0
    fraction, shift = math.frexp(base)
    for bit in reversed(f"{int(whole):b}"):
        if bit == "1":
            result, scale = result * fraction, scale + shift
        fraction, carried = math.frexp(fraction * fraction)
        shift = shift * 2 + carried
    return math.ldexp(1 / result, -scale) if exponent < 0 else math.ldexp(result, scale)


def floor(number: float) -> float:
    return math.copysign(math.floor(number), number) if math.isfinite(number) else number


def ceil(number: float) -> float:
    return -floor(-number)


def round_half_away(number: float) -> float:
    if not math.isfinite(number):
        return number
    fraction, whole = math.modf(abs(number))
    return math.copysign(whole + (fraction >= 0.5), number)


def parse_int(text: str) -> int | None:
    """Read as strconv.Atoi does: no spaces, underscores or other scripts' digits."""
    match = _INTEGER.fullmatch(text)
    if match and MIN_INT <= (number := int(match[1] + match[2])) <= MAX_INT:
        return number
    return None


def parse_float(text: str) -> float | None:
    """Read as strconv.ParseFloat does."""
    if _DECIMAL.fullmatch(re.sub(r"(?<=[0-9])_(?=[0-9])", "", text) if "_" in text else text):
        return None if math.isinf(number := float(text)) else number
    if _SPECIAL.fullmatch(text):
        return float(text)
    try:
        return float.fromhex(text) if _HEXADECIMAL.fullmatch(text) else None
    except (OverflowError, ValueError):
        return None


def _shortest(number: float, form: str) -> str:
    """The fewest digits that read back, with an exponent if `form` is "e" and without for "f"."""
    from decimal import Decimal  # Most runs print no float.

    return format(Decimal(repr(number)).normalize(), form)


def plain_float(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    return _shortest(number, "f")


def format_float(number: float) -> str:
    """Print as %v does, which uses an exponent from a million upward."""
    if number == 0 or 1e-4 <= abs(number) < 1e6 or not math.isfinite(number):
        return plain_float(number)
    digits, _, exponent = _shortest(number, "e").partition("e")
    return f"{digits}e{int(exponent):+03d}"


def json_float(number: float) -> str:
    if number and number.is_integer() and abs(number) < 1e15:
        return str(int(number))
    return _shortest(number, "f" if number == 0 or 1e-6 <= abs(number) < 1e21 else "e")

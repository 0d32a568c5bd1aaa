"""Kubernetes' quantities, such as `500m` and `1Gi`."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fractions import Fraction

# As in Kubernetes, a number without digits is zero.
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?P<number>[0-9]*(\.[0-9]*)?)"
    r"((?P<suffix>[KMGTPE]i|[numkMGTPE])|[eE](?P<exponent>[-+]?[0-9]+))?"
)
_SCALES = {suffix: (1000, power) for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_SCALES |= {f"{letter}i": (1024, power) for power, letter in enumerate("KMGTPE", 1)}
_LARGEST_EXPONENT = 99  # One of many digits would take minutes to work out.


def is_quantity(text: str) -> bool:
    return bool(text and _QUANTITY.fullmatch(text))


def parse_quantity(text: str) -> "Fraction":
    """Raises ValueError."""
    from fractions import Fraction  # Slow to import, and `lint` needs only `is_quantity`.

    match = _QUANTITY.fullmatch(text) if text else None
    if match is None or abs(exponent := int(match["exponent"] or 0)) > _LARGEST_EXPONENT:
        raise ValueError(f"{text!r} is not a quantity, such as 500m or 1Gi")
    number = Fraction(f"{match['sign']}0{match['number']}e{exponent}")
    base, power = _SCALES[match["suffix"] or ""]
    return number * Fraction(base) ** power

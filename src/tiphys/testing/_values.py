"""The text and the seconds that a test's values stand for."""

import json
import math
from datetime import timedelta
from typing import TypeAlias

from tiphys.expressions.durations import parse_seconds_or_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.spec.yaml.scalars import scalar_text
from tiphys.testing._errors import faulty

Duration: TypeAlias = float | str | timedelta

_LONGEST = 100 * 365 * 86400


def to_text(value: object) -> str:
    """Every parameter is text. A list or a mapping becomes JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return scalar_text(value)
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise faulty(f"{value!r} is neither text nor JSON: {error}") from None


def to_duration(value: object) -> float:
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str):
        try:
            seconds = parse_seconds_or_duration(value)
        except ExpressionError:
            seconds = math.nan
    if not 0 <= seconds <= _LONGEST:
        raise faulty(f"{value!r} is not a duration. Give seconds, or text such as 90s or 1h30m.")
    return float(seconds)

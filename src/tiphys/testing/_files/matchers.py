"""What an expected value in a test file accepts."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tiphys.expressions.durations import format_duration
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.status import FINISHED, Phase
from tiphys.testing._artifacts import Content, content_of
from tiphys.testing._errors import faulty
from tiphys.testing._results import NOT_REACHED
from tiphys.testing._values import to_duration, to_text

_MOST_SHOWN = 400
_PHASES = FINISHED | {Phase.PENDING, Phase.RUNNING, NOT_REACHED}


class Matcher(NamedTuple):
    accepts: Callable[[Any], bool]
    claim: str  # What follows the actual value in `assert ...`.
    show: Callable[[Any], str] = repr
    reads_content: bool = True  # Of an artifact.


def phase(expected: Any) -> Matcher:
    if not isinstance(expected, str) or expected not in _PHASES:
        raise faulty(f"{expected!r} is not a phase. {did_you_mean(str(expected), _PHASES)}")
    return text(expected)


def text(expected: Any) -> Matcher:
    match expected:
        case {"contains": part} if len(expected) == 1:
            wanted = to_text(part)
            return Matcher(lambda actual: wanted in _joined(actual), f"contains {wanted!r}")
        case {"matches": str(written)} if len(expected) == 1:
            try:
                pattern = re.compile(written)
            except re.error as error:
                raise faulty(f"invalid regular expression: {error}") from None
            return Matcher(
                lambda found: bool(pattern.search(_joined(found))), f"matches {written!r}"
            )
        case dict() | list():
            return Matcher(lambda actual: _parsed(actual) == expected, f"== {to_text(expected)}")
    wanted = to_text(expected)
    return Matcher(
        lambda actual: actual is not None and _joined(actual) == wanted, f"== {wanted!r}"
    )


def artifact(expected: Any) -> Matcher:
    """A Path stands for the content of that file or folder. What is absent is None."""
    if isinstance(expected, Path):
        wanted = content_of(expected)
        return Matcher(lambda actual: actual == wanted, f"== the content of {expected}", _short)
    if isinstance(expected, dict) and expected.keys() == {"exists"}:
        if not isinstance(exists := expected["exists"], bool):
            raise faulty("exists must be true or false")
        claim = "exists" if exists else "does not exist"
        return Matcher(lambda actual: (actual is not None) == exists, claim, _short, False)
    inner = text(expected)
    searches = isinstance(expected, dict) and expected.keys() <= {"contains", "matches"}

    def accepts(actual: Content | None) -> bool:
        if isinstance(actual, bytes):
            actual = actual.decode(errors="replace")
        elif isinstance(actual, dict) and searches:
            actual = "\n".join(actual)
        return actual is not None and inner.accepts(actual)

    return Matcher(accepts, inner.claim, _short)


def _short(content: Content | None) -> str:
    shown = repr(content)
    return shown if len(shown) <= _MOST_SHOWN else f"{shown[:_MOST_SHOWN]}..."


def number(expected: Any) -> Matcher:
    return _bounded(expected, _whole, repr)


def duration(expected: Any) -> Matcher:
    return _bounded(expected, to_duration, lambda at: "None" if at is None else format_duration(at))


def _bounded(expected: Any, read: Callable[[Any], float], show: Callable[[Any], str]) -> Matcher:
    if not isinstance(expected, dict):
        wanted = read(expected)
        return Matcher(lambda actual: actual == wanted, f"== {show(wanted)}", show)
    if not expected or not expected.keys() <= {"atLeast", "atMost"}:
        raise faulty("expected one value, or a mapping with atLeast, atMost or both")
    bounds = {key: read(value) for key, value in expected.items()}
    low, high = bounds.get("atLeast", 0), bounds.get("atMost", float("inf"))
    claims = (f"{'>=' if key == 'atLeast' else '<='} {show(at)}" for key, at in bounds.items())
    return Matcher(
        lambda found: found is not None and low <= found <= high, " and ".join(claims), show
    )


def _whole(value: Any) -> int:
    if type(value) is not int:
        raise faulty(f"expected a whole number, found {value!r}")
    return value


def _joined(actual: str | list[str] | None) -> str:
    return " ".join(actual) if isinstance(actual, list) else actual or ""


def _parsed(actual: Any) -> Any:
    try:
        return json.loads(actual) if isinstance(actual, str) else actual
    except ValueError:
        return actual

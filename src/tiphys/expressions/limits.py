"""Bounds on what one expression may cost, so that none can stall or exhaust the controller."""

import threading
import time
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

from tiphys.expressions.errors import ExpressionError

MAX_SOURCE_LENGTH = 1 << 20
MAX_NESTING = 100
MAX_TERMS = 50_000
MAX_STEPS = 5_000_000
MAX_BYTES = 128 << 20
# Steps only estimate the cost of work done in C, so processor time is bounded as well.
MAX_SECONDS = 5
_STEPS_BETWEEN_CHECKS = 10_000
# What a list or map is charged for each member: a pointer and a small object.
ITEM_BYTES = 40
# Scanning text runs in C, so that many characters cost as much as one step.
CHARACTERS_PER_STEP = 64
_MAX_CACHED_SOURCE = 4096

P = ParamSpec("P")
T = TypeVar("T")


class LimitError(ExpressionError):
    """A bound was passed. Functions that swallow errors must let this one through."""


class _Budget(threading.local):
    is_open = False
    space = 0
    # Steps are drawn in batches, so that the clock is rarely read.
    steps = 0
    steps_in_reserve = 0
    deadline = 0.0


_budget = _Budget()


def metered(function: Callable[P, T]) -> Callable[P, T]:
    """Give an entry point a fresh budget, or a share of its caller's if it has one."""

    @wraps(function)
    def run(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _budget.is_open:
            return function(*arguments, **keywords)
        _budget.is_open, _budget.space, _budget.deadline = True, MAX_BYTES, 0.0
        _budget.steps = _STEPS_BETWEEN_CHECKS
        _budget.steps_in_reserve = MAX_STEPS - _STEPS_BETWEEN_CHECKS
        try:
            return function(*arguments, **keywords)
        except RecursionError:
            raise LimitError("the expression or a value in it is nested too deeply") from None
        finally:
            _budget.is_open = False

    return run


def or_none(function: Callable[..., T], *arguments: object) -> T | None:
    """Its result, or None if it fails within the bounds."""
    try:
        return function(*arguments)
    except LimitError:
        raise
    except ExpressionError:
        return None


def spend(steps: int) -> None:
    _budget.steps -= steps
    if _budget.steps < 0 and _budget.is_open:
        _draw_steps()


def _draw_steps() -> None:
    left = _budget.steps_in_reserve + _budget.steps
    if left < 0:
        raise LimitError(f"the expression takes more than {MAX_STEPS:,} steps of work")
    _budget.steps = min(left, _STEPS_BETWEEN_CHECKS)
    _budget.steps_in_reserve = left - _budget.steps
    now = time.thread_time()
    _budget.deadline = _budget.deadline or now + MAX_SECONDS
    if now > _budget.deadline:
        raise LimitError(f"the expression takes more than {MAX_SECONDS} seconds of processor time")


def allocate(size: int) -> None:
    """Charge for memory. Whatever can grow far beyond its inputs calls this before it grows."""
    _budget.space -= max(size, 0)
    if _budget.space < 0 and _budget.is_open:
        raise LimitError(
            f"memory budget exceeded: the expression makes over {MAX_BYTES >> 20} MiB of values"
        )


def allocate_items(count: int) -> None:
    allocate(count * ITEM_BYTES)


def allocate_text(length: int, *sources: str) -> None:
    """Charge for a string made from others. Beyond ASCII a character may take four bytes."""
    allocate(length if all(map(str.isascii, sources)) else length * 4)


def check_length(source: str) -> None:
    if len(source) > MAX_SOURCE_LENGTH:
        raise LimitError(
            f"the expression has {len(source):,} characters; the limit is {MAX_SOURCE_LENGTH:,}"
        )


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"the expression is nested more than {MAX_NESTING} levels deep")


def check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise LimitError(f"the expression has more than {MAX_TERMS:,} terms")


def cached_parser(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Bound a parser's input, and remember its results for sources short enough to keep."""
    bounded = metered(parse)
    remembered = lru_cache(maxsize=1024)(bounded)

    @wraps(parse)
    def run(source: str) -> T:
        if len(source) <= _MAX_CACHED_SOURCE:
            return remembered(source)
        check_length(source)
        return bounded(source)

    return run

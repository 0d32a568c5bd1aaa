"""What an expression reads beside its variables: the time, random numbers and DNS.

The engine gives them with each turn, so that a test can replay. Outside a turn they are this
machine's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from random import Random, SystemRandom
from typing import NamedTuple


class Host(NamedTuple):
    random: Random
    resolve: Callable[[str], str]  # A name's address. Raises OSError or ValueError.


def _resolve(name: str) -> str:
    import socket

    return str(socket.getaddrinfo(name, None)[0][4][0])


# Authors make passwords with the random functions, so these must not be predictable.
THIS_MACHINE = Host(SystemRandom(), _resolve)

_host = ContextVar("host", default=THIS_MACHINE)
_now: ContextVar[float | None] = ContextVar("now", default=None)


@contextmanager
def evaluating_at(now: float, host: Host = THIS_MACHINE) -> Iterator[None]:
    """`now` is in Unix seconds."""
    earlier_now, earlier_host = _now.set(now), _host.set(host)
    try:
        yield
    finally:
        _now.reset(earlier_now)
        _host.reset(earlier_host)


def current_host() -> Host:
    return _host.get()


def current_nanoseconds() -> int:
    now = _now.get()
    # A float holds no more than microseconds of a present-day time.
    return time.time_ns() if now is None else round(now * 1e6) * 1000

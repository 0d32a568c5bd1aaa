"""The record of sessions that ended before their time. It stays small, and never forgets one."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct

# At under 80 bytes each, they fit in a third of the megabyte that a Secret may hold.
MOST_SPANS = 4000
_CLOCK_SKEW_SECONDS = 300  # A replica whose clock is behind still takes an expired session.
_ANYONE = ""


class Span(Struct, frozen=True, array_like=True, order=True):
    """The sessions that began from `first` to `last`, in nanoseconds, and expire by `expiry`."""

    first: int
    last: int
    expiry: int


Ended: TypeAlias = dict[str, list[Span]]  # By user.


def has_ended(ended: Ended, user: str, session: Span) -> bool:
    return any(
        span.first <= session.first <= span.last and session.expiry <= span.expiry
        for whose in (user, _ANYONE)
        for span in ended.get(whose, ())
    )


def with_end(ended: Ended, user: str, session: Span, now: float) -> Ended:
    """The record with one more session, and without those that have expired."""
    ended = {
        whose: kept
        for whose, spans in ended.items()
        if (kept := [span for span in spans if now < span.expiry + _CLOCK_SKEW_SECONDS])
    }
    ended.setdefault(user, []).append(session)
    if sum(map(len, ended.values())) > MOST_SPANS:
        _make_room(ended)
    return ended


def _make_room(ended: Ended) -> None:
    """Joining spans also ends the sessions between them, so it falls on whoever has the most."""
    busiest = max(ended, key=lambda user: len(ended[user]))
    if len(ended[busiest]) > 1:
        spans = sorted(ended[busiest])
        older = len(spans) // 2 + 1
        ended[busiest] = [_joined(spans[:older]), *spans[older:]]
    else:
        oldest = sorted(ended, key=ended.__getitem__)[:2]
        ended[_ANYONE] = [_joined(s for user in (*oldest, _ANYONE) for s in ended.pop(user, ()))]


def _joined(spans: Iterable[Span]) -> Span:
    firsts, lasts, expiries = zip(*((s.first, s.last, s.expiry) for s in spans), strict=True)
    return Span(min(firsts), max(lasts), max(expiries))

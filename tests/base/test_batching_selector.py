import selectors
import socket

import pytest

from tiphys.base.batching_selector import FEWEST_CALLS, LONGEST_SECONDS, GatheringSelector


@pytest.mark.parametrize(
    ("calls", "worked", "timeout", "pauses"),
    [
        (FEWEST_CALLS - 1, 0, None, []),
        (10, 0, None, [0.01]),
        (1000, 0, None, [LONGEST_SECONDS]),
        (10, 0.004, None, [0.006]),
        (10, 0.02, None, []),
        (10, 0, 0.002, [0.002]),
        (10, 0, 0, []),
    ],
    ids=["few", "several", "many", "some work", "much work", "a timer", "work to do"],
)
def test_the_pause_before_answers_are_taken(calls, worked, timeout, pauses):
    now, slept = [0], []
    ours, theirs = socket.socketpair()
    with ours, theirs, GatheringSelector(lambda: now[0], slept.append) as selector:
        selector.calls_in_flight = lambda: calls
        selector.register(ours, selectors.EVENT_READ)
        theirs.send(b"answer")
        now[0] = worked
        assert [key.fileobj for key, _ in selector.select(timeout)] == [ours]
    assert slept == pytest.approx(pauses)

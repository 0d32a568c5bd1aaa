"""Which container's exit decides how a step ended."""

import pytest

from tiphys.pods.verdict import Exit, errored, unsaved_outputs, verdict_of

MAIN = Exit("main", "main", 0)
SIDECAR = Exit("side", "sidecar", 3)


@pytest.mark.parametrize(
    ("exits", "phase", "blamed"),
    [
        ([MAIN, SIDECAR], "Failed", "side"),
        ([MAIN, SIDECAR._replace(was_stopped=True)], "Succeeded", ""),
        ([MAIN, SIDECAR._replace(code=137)], "Succeeded", ""),
        ([MAIN, SIDECAR._replace(role="restartable")], "Succeeded", ""),
        ([SIDECAR, MAIN._replace(code=143)], "Failed", "main"),
        ([SIDECAR, MAIN, unsaved_outputs("no file")], "Error", "wait"),
        ([unsaved_outputs("no file"), MAIN._replace(code=1)], "Failed", "main"),
        ([Exit("side", "restartable", 143), Exit("first", "init", 1)], "Failed", "first"),
        ([Exit("init", "staging", 64)], "Error", "init"),
        ([Exit("a", "main", 64), Exit("b", "main", 5), Exit("c", "main", 6)], "Failed", "b"),
    ],
)
def test_the_blame_follows_argos_order(exits, phase, blamed):
    ended = verdict_of(exits)
    assert (ended.phase, ended.cause.message.partition(":")[0]) == (phase, blamed)


def test_a_command_that_never_ended_counts_after_init_containers_and_before_sidecars():
    unfinished = errored("it never began")
    assert verdict_of([], unfinished) == verdict_of([SIDECAR], unfinished) == unfinished
    assert verdict_of([Exit("first", "init", 1)], unfinished).cause.container == "first"

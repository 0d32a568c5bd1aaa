"""A step with a result has two pipes, and the supervisor may hear of either first."""

import os

import pytest

from tiphys.local.runner.files.logs import write_plain_log
from tiphys.local.supervisor.output import Output

LONG = b"x" * 40_000  # Two of them are more than the log holds back.


class Loop:
    def __init__(self):
        self.watched = {}

    def watch(self, descriptor, callback):
        self.watched[descriptor] = callback

    def forget(self, descriptor):
        del self.watched[descriptor]


@pytest.mark.parametrize("order", [list, reversed], ids=["stdout first", "stderr first"])
@pytest.mark.parametrize(
    ("turns", "lines"),
    [
        pytest.param([(b"out\nno end", b"err\n")], [b"out", b"err", b"no end"], id="last words"),
        pytest.param([(b"out\n", b"no end")], [b"out", b"no end"], id="last words on stderr"),
        pytest.param([(b"a", b"b")], [b"a", b"b"], id="last words on both"),
        pytest.param(
            [(b"", b"\r50%"), (b"out\n", b""), (b"", b"\r100%\n")],
            [b"\r50%", b"out", b"\r100%"],
            id="a progress bar",
        ),
        pytest.param(
            [(LONG, b""), (LONG, b"before\n"), (b"end\n", b"after\n")],
            [b"before", LONG + LONG + b"end", b"after"],
            id="a long line",
        ),
    ],
)
def test_no_line_has_text_from_both_streams(tmp_path, turns, lines, order):
    loop, log, result = Loop(), str(tmp_path / "log"), tmp_path / "result"
    output = Output(loop, log, "main", str(result))
    for turn in turns:
        os.write(output.stdout, turn[0])
        os.write(output.stderr, turn[1])
        if turn is turns[-1]:
            output.close_writing_ends()
        for callback in list(order(loop.watched.values())):
            callback()
    output.close()
    write_plain_log(log, "main", tmp_path / "plain")
    assert sorted((tmp_path / "plain").read_bytes().removesuffix(b"\n").split(b"\n")) == sorted(
        lines
    )
    assert result.read_bytes() == b"".join(out for out, _ in turns)
    assert not loop.watched

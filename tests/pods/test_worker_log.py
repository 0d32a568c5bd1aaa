from tiphys.pods.workers.log import StepLines
from tiphys.ports.runner import LogLine


def test_a_steps_lines_keep_their_own_bytes_without_the_mark():
    steps = StepLines()
    written = [b"\x1etiphys-step begins a", b"one \xff", b"two \xfe\x1etiphys-step ends a"]
    taken = [steps.take(LogLine.of(line))[1] for line in written]
    assert taken == [None, LogLine.of(b"one \xff"), LogLine.of(b"two \xfe")]

"""Guards against quadratic cost by counting the lines that run, not by timing them."""

import sys

import pytest

from benchmarks.shapes import SHAPES, run_to_end, workflow_of


def lines_per_step(shape, nodes):
    workflow = workflow_of(SHAPES[shape](nodes))
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        steps = run_to_end(workflow)
    finally:
        sys.settrace(earlier)
    return lines / steps


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_steps_take_ten_times_the_work(shape):
    run_to_end(workflow_of(SHAPES[shape](100)))  # So that no import is counted.
    assert lines_per_step(shape, 2000) < 1.15 * lines_per_step(shape, 200)

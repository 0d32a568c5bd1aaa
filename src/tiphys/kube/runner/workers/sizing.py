"""How many more workers the steps of one shape should get."""

from collections.abc import Sequence
from math import ceil

from tiphys.kube.runner.workers.worker import SharedStep, Worker
from tiphys.pods.workers.containers import AGENT_SLOTS

# Short steps keep few workers busy, and starting more would take longer than the steps do. So
# there are more than these only once a step has been kept waiting.
_FIRST_WORKERS = 8
PATIENCE_SECONDS = 0.5
_PATIENCE_WHILE_SOME_START_SECONDS = 8
# Beside a fan-out this long a pod's start is little, so any wait at all is worth another worker.
_LONG_FAN_OUT_SECONDS = 30
_STARTING_AT_ONCE = 50  # Or as many as are ready, so that the number doubles.


def workers_wanted(waiting: Sequence[SharedStep], workers: Sequence[Worker], now: float) -> int:
    """`waiting` are those that should run, the oldest first. None of `workers` is spent."""
    if not waiting or (form := waiting[0].form) is None:
        return 0
    ready_at = [each.ready_at for each in workers if each.ready_at]
    starting = len(workers) - len(ready_at)
    wanted = ceil(len(waiting) / (AGENT_SLOTS if form.job.task else 1)) - starting
    if starting or not ready_at:
        is_overdue = now - waiting[0].since >= _PATIENCE_WHILE_SOME_START_SECONDS
    else:
        is_overdue = now - max(waiting[0].since, max(ready_at)) >= PATIENCE_SECONDS
        is_overdue |= (
            len(ready_at) >= _FIRST_WORKERS and now - max(ready_at) >= _LONG_FAN_OUT_SECONDS
        )
    if is_overdue:
        return min(wanted, max(_STARTING_AT_ONCE, len(ready_at)) - starting)
    return min(wanted, _FIRST_WORKERS - len(workers))

from types import SimpleNamespace

import pytest

from tiphys.kube.runner.workers.sizing import workers_wanted

NOW = 1000
CONTAINER = SimpleNamespace(job=SimpleNamespace(task=None))


@pytest.mark.parametrize(
    ("workers", "ready_for", "waited", "wanted"),
    [
        (0, 0, 0, 8),
        (8, 5, 0.1, 0),  # Short steps: more workers would start too late to help.
        (8, 5, 1, 12),
        (8, 31, 0.1, 12),  # However short they are, `parallelism` is reached in the end.
        (1, 3600, 0.1, 7),  # A long chain before it says nothing of this fan-out's length.
    ],
)
def test_twelve_waiting_steps_get_more_workers_once_that_pays(workers, ready_for, waited, wanted):
    waiting = [SimpleNamespace(form=CONTAINER, since=NOW - waited)] * 12
    ready = [SimpleNamespace(ready_at=NOW - ready_for)] * workers
    assert workers_wanted(waiting, ready, NOW) == wanted

"""A lock's queue, where its table cannot be read or is a moment behind."""

import msgspec
import pytest

from tests.support.engine.short_forms import does, world
from tiphys.server.ui_api.lock_queues import LockQueues

MUTEX = "n/Mutex/m"
LOCKED = f"""{{name: locked, synchronization: {{mutexes: [{{name: m}}]}},
  steps: [[{{name: work, template: work, arguments: {does("for=10")}}}]]}}"""


def queue_of(queues, hidden=()):
    lock = queues.listed(MUTEX, set(hidden))
    return [each.step for each in lock.holders], [each.step for each in lock.queue]


@pytest.mark.parametrize(
    "main",
    [
        "steps: [[{name: z, template: locked},"
        " {name: q, template: locked, withSequence: {count: 11}}]]",
        "dag: {tasks: [{name: z, template: locked}, {name: b, template: locked},"
        " {name: m, template: locked}]}",
    ],
    ids=["steps", "dag"],
)
def test_the_stored_nodes_give_the_order_of_granting(main):
    run = world(main, LOCKED).play(5)
    # As an API server does, which also loses the order in which the nodes were made.
    stored = msgspec.json.encode(run.workflow, order="sorted")
    holders, waiters = queue_of(LockQueues([msgspec.json.decode(stored, type=type(run.workflow))]))
    run.play()
    granted = [name.split(".")[1].removesuffix("[0]") for name in run.starts]
    assert (holders, waiters) == (granted[:1], granted[1:])


def test_a_table_adds_other_clusters_and_drops_what_the_workflow_has_ended():
    run = world("steps: [[{name: q, template: locked, withItems: [a, b, c, d]}]]", LOCKED).play(15)
    a, b, c, _ = (f"n/w/{run.node(f'w[0].q({n}:{item})').id}" for n, item in enumerate("abcd"))
    table = {a: True, b: True, "far/away": False, c: False}
    for is_shared, others in ((True, [""]), (False, [])):
        queues = LockQueues([run.workflow])
        queues.follow_table(MUTEX, table, is_shared=is_shared)
        assert queue_of(queues) == (["q(1:b)"], [*others, "q(2:c)", "q(3:d)"])
    assert queue_of(LockQueues([run.workflow]), hidden=["n"]) == ([""], ["", ""])

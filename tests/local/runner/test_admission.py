"""The order in which waiting steps get room. Two Admissions of one home stand for two processes."""

import asyncio

from tests.support.local_runner import until
from tiphys.local.runner.admission.capacity import Amount
from tiphys.local.runner.admission.queue import Admission, Waiter
from tiphys.spec.types.template import Template

LIMITS = Amount(jobs=4, cpus=4000, memory=1 << 30)


class Steps:
    def __init__(self):
        self.tickets, self.told, self.unwanted = {}, {}, set()

    def queue(self, admission, name, cpus=0):
        def begin(ticket):
            self.tickets[name] = ticket
            ticket.started()

        waiter = Waiter(
            name,
            LIMITS,
            lambda: Amount(1, cpus * 1000),
            lambda: name not in self.unwanted,
            begin,
            lambda why: self.told.update({name: why}),
        )
        admission.queue(name[0], Template(), waiter, starts_plugins=False)


async def test_small_steps_of_another_process_do_not_starve_a_large_one(tmp_path, monkeypatch):
    monkeypatch.setattr("tiphys.local.runner.admission.capacity._RENEWAL_SECONDS", 600)
    steps, one, other = Steps(), Admission(tmp_path), Admission(tmp_path)
    steps.queue(one, "a0", cpus=1)
    await until(lambda: steps.tickets)
    steps.queue(other, "b0", cpus=4)
    await until(lambda: "b0" in steps.told)
    steps.queue(one, "a1", cpus=1)
    await until(lambda: "a1" in steps.told)
    steps.tickets["a0"].ended()
    await until(lambda: len(steps.tickets) > 1)
    assert list(steps.tickets) == ["a0", "b0"]
    steps.tickets["b0"].ended()
    await until(lambda: "a1" in steps.tickets)


async def test_workflows_take_turns_and_a_stopped_step_holds_nothing_back(tmp_path):
    steps, admission = Steps(), Admission(tmp_path)
    for name in ("a0", "a1", "a2", "a3", "b0", "b1"):
        steps.queue(admission, name)
    await asyncio.sleep(0)
    assert list(steps.tickets) == ["a0", "b0", "a1", "b1"]
    steps.unwanted.add("a2")
    steps.tickets["b0"].ended()
    await until(lambda: "a3" in steps.tickets)
    assert "a2" not in steps.tickets


async def test_a_damaged_ledger_is_written_anew(tmp_path):
    (tmp_path / "capacity.v1").write_bytes(b'{"a": {"runn')
    steps = Steps()
    steps.queue(Admission(tmp_path), "a0")
    await until(lambda: steps.tickets)
    assert b'"a0"' in (tmp_path / "capacity.v1").read_bytes()

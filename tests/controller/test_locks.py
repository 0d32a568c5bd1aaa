from tiphys.controller.locks.memory_table import MemoryLockTable, SplitLockTable
from tiphys.ports.locks import Claim
from tiphys.spec.locks import CONTROLLER_PARALLELISM, namespace_parallelism

SEMAPHORE = "n/ConfigMap/sizes/s"


class Claims:
    def __init__(self, table=None):
        self.table = table or MemoryLockTable()
        self.answers = {}

    def ask(self, name, *locks, held=False, **rank):
        claim = Claim(f"n/{name}", locks, **rank)
        self.table.request(claim, lambda answer: self.answers.update({name: answer}), held=held)

    def end(self, name):
        del self.answers[name]
        self.table.release(f"n/{name}")

    @property
    def holders(self):
        return {name for name, answer in self.answers.items() if answer.granted}


def test_a_raised_limit_grants_every_free_slot_at_once_by_priority_and_then_age():
    claims = Claims()
    for number in range(2800):
        claims.ask(number, SEMAPHORE, created=-number, priority=number < 50)
    assert not claims.holders
    claims.table.set_limit(SEMAPHORE, 200)
    assert claims.holders == {*range(50), *range(2650, 2800)}


def test_a_claim_for_two_locks_is_not_overtaken_for_ever():
    claims = Claims()
    claims.ask("first", "n/Mutex/a")
    claims.ask("both", "n/Mutex/a", "n/Mutex/b", created=1)
    claims.ask("later", "n/Mutex/b", created=2)
    assert claims.answers["both"].holders == ("n/first",)
    claims.end("first")
    assert claims.holders == {"both"}


def test_a_waiter_that_gives_up_frees_its_place():
    claims = Claims()
    claims.ask("first", "n/Mutex/a")
    claims.ask("both", "n/Mutex/a", "n/Mutex/b", created=1)
    claims.ask("later", "n/Mutex/b", created=2)
    claims.end("both")
    assert claims.holders == {"first", "later"}


def test_a_full_namespace_does_not_hold_up_another():
    claims = Claims()
    claims.table.set_limit(CONTROLLER_PARALLELISM, 2)
    for name, namespace in (("a1", "a"), ("a2", "a"), ("b1", "b")):
        claims.table.set_limit(namespace_parallelism(namespace), 1)
        claims.ask(name, CONTROLLER_PARALLELISM, namespace_parallelism(namespace))
    assert claims.holders == {"a1", "b1"}


def test_stored_holders_count_against_a_lowered_limit():
    claims = Claims()
    claims.table.set_limit(SEMAPHORE, 1)
    claims.ask("a", SEMAPHORE, held=True)
    claims.ask("b", SEMAPHORE, held=True)
    claims.ask("c", SEMAPHORE)
    claims.end("a")
    assert claims.holders == {"b"}


def test_a_mixed_claim_needs_both_tables():
    shared = MemoryLockTable()
    here, there = Claims(SplitLockTable(shared)), Claims(SplitLockTable(shared))
    there.ask("other", "n/Database/mtx/d")
    here.ask("mixed", "n/Mutex/m", "n/Database/mtx/d")
    assert not here.holders
    there.table.keep_only("n/other", ())
    assert here.holders == {"mixed"}

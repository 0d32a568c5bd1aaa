import asyncio
import subprocess
import sys
from collections import defaultdict

import pytest

from tiphys.base.errors import AlreadyExists, NotFound, PortError
from tiphys.ports.locks import Claim
from tiphys.sql.locks import locks

MUTEX, OTHER, POOL = "ns/Database/mtx/m", "ns/Database/mtx/other", "ns/Database/pool"


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


class Client:
    """A lock table, and the last answer that each holder had from it."""

    def __init__(self, table):
        self.table, self.answers, self.granted = table, {}, []

    def send(self, holder, *names, held=False, **order):
        self.answers.pop(holder, None)
        self.table.request(Claim(holder, names, **order), self._note, held=held)

    def _note(self, answer):
        self.answers[answer.holder] = answer
        if answer.granted:
            self.granted.append(answer.holder)

    async def ask(self, holder, *names, **more):
        self.send(holder, *names, **more)
        await until(lambda: holder in self.answers)
        return self.answers[holder]

    async def gets(self, holder):
        await until(lambda: holder in self.granted)

    async def settle(self):
        """Return once all earlier calls have had their effect."""
        await self.ask("ns/probe", f"ns/Database/mtx/probe-{id(self)}")


class World:
    def __init__(self, site, home):
        self.site, self.home, self.opened, self.stored = site, home, [], {}
        if site:
            self.limits = locks.open_server_limits(site.settings, site.secrets)
        else:
            self.limits = locks.open_home_limits(home)

    async def holders_in(self, namespace, name):
        return self.stored.get(name, {f"{namespace}/{name}"})

    def client(self, name="one", patience=600):
        if self.site:
            timing = {"pollSeconds": 0.02, "heartbeatSeconds": 0.1}
            own = {"controllerName": name, "inactiveControllerSeconds": patience, **timing}
            table = locks.open_server_locks(self.site.settings | own, self.site.secrets)
        else:
            table = locks.open_home_locks(self.home, self.holders_in)
        self.opened.append(table)
        return Client(table)

    async def close(self):
        for each in [*self.opened, self.limits]:
            await each.close()


@pytest.fixture
async def world(place, tmp_path):
    made = World(place, tmp_path)
    yield made
    await made.close()


@pytest.fixture
async def home(tmp_path):
    made = World(None, tmp_path)
    yield made
    await made.close()


@pytest.fixture
async def cluster(site):
    made = World(site, None)
    yield made
    await made.close()


async def test_waiters_of_two_owners_go_by_priority_then_age(world):
    one, two = world.client("one"), world.client("two")
    assert (await one.ask("ns/first", MUTEX)).granted
    answer = await two.ask("ns/young", MUTEX, created=30)
    assert (answer.granted, answer.lock, answer.limit) == (False, MUTEX, 1)
    assert answer.holders == ("ns/first",)
    await one.ask("ns/old", MUTEX, created=20)
    await two.ask("ns/urgent", MUTEX, priority=5, created=40)
    claims = await world.limits.claims_on([MUTEX, OTHER])
    assert [holder for holder, held in claims[MUTEX].items() if not held] == [
        "ns/urgent",
        "ns/old",
        "ns/young",
    ]
    assert (claims[MUTEX]["ns/first"], claims[OTHER]) == (True, {})

    one.table.release("ns/first")
    await two.gets("ns/urgent")
    await until(lambda: one.answers["ns/old"].holders == ("ns/urgent",))
    assert one.granted == ["ns/first"]
    two.table.release("ns/urgent")
    await one.gets("ns/old")
    assert two.granted == ["ns/urgent"]
    one.table.release("ns/old")
    await two.gets("ns/young")


async def test_a_claim_takes_all_its_locks_or_none(world):
    client = world.client()
    await client.ask("ns/a", MUTEX)
    assert (await client.ask("ns/both", OTHER, MUTEX, priority=9)).lock == MUTEX
    answer = await client.ask("ns/late", OTHER)
    assert (answer.granted, answer.holders) == (False, ())
    assert (await client.ask("ns/urgent", OTHER, priority=10)).granted
    client.table.release("ns/a")
    await client.settle()
    assert "ns/both" not in client.granted
    client.table.release("ns/urgent")
    await client.gets("ns/both")
    await until(lambda: client.answers["ns/late"].holders == ("ns/both",))


async def test_a_namespace_at_its_limit_keeps_no_slot_from_another(home):
    client, whole = home.client(), "/Parallelism/controller"
    client.table.set_limit(whole, 2)
    client.table.set_limit("ns/Parallelism/namespace", 1)
    await client.ask("ns/a", whole, "ns/Parallelism/namespace")
    assert not (await client.ask("ns/b", whole, "ns/Parallelism/namespace")).granted
    assert (await client.ask("other/c", whole)).granted


async def test_f25_every_free_slot_is_granted_at_once_when_a_limit_is_raised(world):
    await world.limits.set("ns", "pool", 0)
    client = world.client()
    holders = [f"ns/w{number}" for number in range(1000)]
    for age, holder in reversed(list(enumerate(holders, start=1))):
        client.send(holder, POOL, created=age)
    await until(lambda: len(client.answers) == 1000)
    assert client.granted == []

    await world.limits.set("ns", "pool", 200)
    await until(lambda: client.granted)
    assert client.granted == holders[:200]
    for holder in holders[:150]:
        client.table.release(holder)
    await until(lambda: len(client.granted) > 200)
    assert client.granted == holders[:350]


async def test_f24_every_ending_frees_the_slot_or_the_place(world):
    client = world.client()
    await client.ask("ns/a/step", MUTEX)
    await client.ask("ns/a-b", OTHER)
    await client.ask("ns/stopped", MUTEX, priority=1)
    await client.ask("ns/next", MUTEX)
    client.table.release("ns/stopped")
    client.table.keep_only("ns/a", [])
    await client.gets("ns/next")
    assert "ns/stopped" not in client.granted
    assert (await client.ask("ns/c", OTHER)).holders == ("ns/a-b",)


async def test_f22_a_successor_finds_the_locks_as_they_were(world):
    leader = world.client()
    await leader.ask("ns/holder", MUTEX)
    await leader.ask("ns/waiter", MUTEX, created=10)
    await leader.table.close()

    successor = world.client()
    assert not (await successor.ask("ns/newcomer", MUTEX, created=20)).granted
    assert not (await successor.ask("ns/waiter", MUTEX, created=10)).granted
    # The crash came before the workflow had recorded its lock.
    assert (await successor.ask("ns/holder", MUTEX)).granted
    successor.table.release("ns/holder")
    await successor.gets("ns/waiter")
    assert "ns/newcomer" not in successor.granted


async def test_a_stored_holder_keeps_its_lock_though_the_limit_has_fallen(world):
    await world.limits.set("ns", "pool", 2)
    leader = world.client()
    await leader.ask("ns/a", POOL)
    await leader.ask("ns/b", POOL)
    await leader.table.close()
    await world.limits.set("ns", "pool", 1)
    assert (await world.client().ask("ns/b", POOL, held=True)).granted


async def test_a_stored_holder_whose_row_is_gone_waits_for_the_present_one(world):
    client = world.client()
    assert (await client.ask("ns/a", MUTEX, held=True)).granted
    assert (await client.ask("ns/b", MUTEX, held=True)).holders == ("ns/a",)
    client.table.release("ns/a")
    await client.gets("ns/b")


async def test_a_silent_owners_lock_stays_held_and_its_waiters_are_passed_over(world, caplog):
    dead, alive = world.client("dead"), world.client("alive", patience=0.1)
    await alive.ask("ns/first", OTHER)
    await dead.ask("ns/holder", MUTEX)
    await dead.ask("ns/dead-waiter", OTHER, priority=9)
    await dead.table.close()
    alive.table.release("ns/first")
    alive.send("ns/next", OTHER)
    await alive.gets("ns/next")
    assert (await alive.ask("ns/waiter", MUTEX)).holders == ("ns/holder",)
    assert "ns/holder holds a lock that others wait for" in caplog.text


async def test_contending_owners_never_exceed_the_limit(world):
    await world.limits.set("ns", "pool", 3)
    inside, most = set(), defaultdict(int)

    async def work(client, holder):
        client.send(holder, POOL)
        await client.gets(holder)
        inside.add(holder)
        most[len(inside)] += 1
        await asyncio.sleep(0.01)
        inside.remove(holder)
        client.table.release(holder)

    clients = [world.client(f"c{number}") for number in range(4)]
    await asyncio.gather(*(work(clients[n % 4], f"ns/w{n}") for n in range(40)))
    assert max(most) <= 3


async def test_bad_claims_get_an_error_and_touch_no_other(world):
    client = world.client()
    client.send("ns/nul", "ns/Database/mtx/a\0b")
    client.send("ns/unlimited", POOL)
    assert (await client.ask("ns/good", "ns/Database/mtx/it's 100%", priority=2**40)).granted
    assert "cannot be printed" in client.answers["ns/nul"].error
    assert "has no limit" in client.answers["ns/unlimited"].error


async def test_limits_are_created_read_changed_and_deleted(world):
    limits = world.limits
    await limits.create("ns", "pool", 2)
    with pytest.raises(AlreadyExists):
        await limits.create("ns", "pool", 3)
    await limits.update("ns", "pool", 2)
    assert await limits.get("ns", "pool") == 2
    with pytest.raises(PortError, match="between 0 and"):
        await limits.update("ns", "pool", -1)
    await limits.delete("ns", "pool")
    for call in (limits.get("ns", "pool"), limits.delete("ns", "pool")):
        with pytest.raises(NotFound):
            await call


async def test_the_home_serves_ordinary_locks_in_the_order_of_asking(home):
    client, lock = home.client(), "ns/ConfigMap/sizes/pool"
    client.table.set_limit(lock, 2)
    for name in "zyx":
        await client.ask(f"ns/w/{name}", lock, f"ns/Mutex/{name}")
    await client.ask("ns/w/a", lock)
    client.table.release("ns/w/z")
    await client.gets("ns/w/x")
    assert client.granted == ["ns/w/z", "ns/w/y", "ns/w/x"]


@pytest.mark.parametrize("stored", [None, set()], ids=["ended", "unrecorded"])
async def test_a_dead_process_keeps_only_what_its_workflow_records(home, stored):
    dead, alive = home.client(), home.client()
    await dead.ask("ns/holder", MUTEX)
    await dead.table.close()
    assert not (await alive.ask("ns/waiter", MUTEX)).granted
    home.stored["holder"] = stored
    await alive.gets("ns/waiter")


WAITING_PROCESS = """
import asyncio, pathlib, sys
from tiphys.ports.locks import Claim
from tiphys.sql.locks.locks import open_home_locks

async def main():
    table = open_home_locks(pathlib.Path(sys.argv[1]), None)
    table.request(Claim("ns/killed", ("ns/Mutex/m",)), lambda answer: print(answer, flush=True))
    await asyncio.Event().wait()
asyncio.run(main())
"""


async def test_a_killed_waiter_is_passed_over_and_keeps_its_place(home):
    client, lock = home.client(), "ns/Mutex/m"
    await client.ask("ns/first", lock)
    command = [sys.executable, "-c", WAITING_PROCESS, home.home]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        line = await asyncio.to_thread(process.stdout.readline)
        process.kill()
    assert "granted=False" in line
    await client.ask("ns/second", lock)
    await client.ask("ns/third", lock)
    client.table.release("ns/first")
    await client.gets("ns/second")

    resumed = home.client()
    await resumed.ask("ns/killed", lock)
    client.table.release("ns/second")
    await resumed.gets("ns/killed")
    assert "ns/third" not in client.granted


async def test_f24_a_workflow_deleted_between_leaders_gives_up_its_lock(cluster):
    leader = cluster.client()
    await leader.ask("ns/deleted", MUTEX)
    await leader.table.close()
    successor = cluster.client(patience=0.3)
    successor.send("ns/next", MUTEX)
    await successor.gets("ns/next")


async def test_rows_in_argos_form_hold_and_guard_a_lock(cluster):
    client, run = cluster.client(), cluster.site.execute
    await client.settle()
    run("INSERT INTO sync_controller VALUES ('argo', '2036-01-01')")
    run("INSERT INTO sync_limit VALUES ('ns/pool', 1)")
    run("INSERT INTO sync_state VALUES ('sem/ns/pool', 'ns/theirs', 'argo', true, 0, now())")
    assert (await client.ask("ns/ours", POOL)).holders == ("ns/theirs",)

    run("INSERT INTO sync_lock VALUES ('sem/ns/pool', 'argo', now())")
    run("DELETE FROM sync_state WHERE controller = 'argo'")
    await asyncio.sleep(0.2)
    assert "ns/ours" not in client.granted
    run("DELETE FROM sync_lock")
    await client.gets("ns/ours")


async def test_f32_claims_wait_for_a_database_that_is_away(postgresql):
    world = World(postgresql.new_database(), None)
    client = world.client()
    await client.ask("ns/a", MUTEX)
    await client.ask("ns/b", MUTEX)
    postgresql.stop()
    client.table.release("ns/a")
    await asyncio.sleep(0.1)
    await asyncio.to_thread(postgresql.start)
    await client.gets("ns/b")
    await world.close()

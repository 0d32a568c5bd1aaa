import asyncio
import sqlite3
import subprocess
import sys
from contextlib import aclosing, closing

import pytest
from msgspec import structs

from tiphys.base.errors import AlreadyExists, Conflict, NotFound, PortError
from tiphys.local.store.store import SqliteStore
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, ConfigMap, Secret, Workflow
from tiphys.spec.types.status import Node, WorkflowStatus
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec


@pytest.fixture
async def store(tmp_path):
    with closing(SqliteStore(tmp_path)) as opened:
        yield opened


@pytest.fixture
async def other(tmp_path):
    """A second connection to the same home, as another process would have."""
    with closing(SqliteStore(tmp_path)) as opened:
        yield opened


def workflow(name="w", nodes=0, namespace="default", **metadata):
    status = WorkflowStatus(
        nodes={f"n{i}": Node(id=f"n{i}", name=f"node {i}") for i in range(nodes)},
        stored_templates={"local/t": Template(name="t")},
    )
    return Workflow(
        metadata=ObjectMeta(name=name, namespace=namespace, **metadata),
        spec=WorkflowSpec(entrypoint="main"),
        status=status,
    )


def label(value):
    return lambda resource: resource.metadata.labels.update(tier=value)


async def test_what_is_created_is_read_back_whole_and_in_order(store, other):
    given = workflow(nodes=12)
    created = await store.create(given)
    found = await other.get(Workflow, "default", "w")
    assert found == created
    assert (found.spec, found.status) == (given.spec, given.status)
    assert list(found.status.nodes) == list(given.status.nodes)
    assert found.metadata.uid
    assert not given.metadata.uid


async def test_names_are_generated_and_unique_within_a_kind_and_namespace(store):
    assert (await store.create(workflow("", generate_name="gen-"))).metadata.name[:-5] == "gen-"
    await store.create(workflow())
    await store.create(workflow(namespace="elsewhere"))
    await store.create(
        Secret(metadata=ObjectMeta(name="w", namespace="default"), data={"k": b"\xff"})
    )
    with pytest.raises(AlreadyExists):
        await store.create(workflow())
    assert (await store.get(Secret, "default", "w")).data == {"k": b"\xff"}


async def test_a_cluster_wide_object_is_found_from_any_namespace(store):
    await store.create(ClusterWorkflowTemplate(metadata=ObjectMeta(name="t", namespace="x")))
    assert (await store.get(ClusterWorkflowTemplate, "y", "t")).metadata.namespace == ""


@pytest.mark.parametrize(
    "bad",
    [
        workflow(""),
        workflow("../up"),
        workflow("Big"),
        workflow(namespace="a/b"),
        workflow(labels={"a": "b c"}),
    ],
)
async def test_metadata_that_kubernetes_refuses_is_refused(store, bad):
    with pytest.raises(PortError):
        await store.create(bad)
    assert (await store.list(Workflow)).items == []


async def test_a_save_writes_only_the_changed_nodes(store, other):
    current = await store.create(workflow(nodes=3))
    current.status.nodes["n0"].phase = "Running"
    current.status.nodes["n1"].phase = "unsaved"
    del current.status.nodes["n2"]
    await store.save(current, {"n0", "n2"})
    found = await other.get(Workflow, "default", "w")
    assert {key: node.phase for key, node in found.status.nodes.items()} == {
        "n0": "Running",
        "n1": "",
    }
    assert found.metadata.resource_version == current.metadata.resource_version


async def test_a_later_save_still_writes_templates_that_were_added_in_place(store):
    current = await store.create(workflow())
    await store.save(current, ())
    current.status.stored_templates["local/u"] = Template(name="u")
    await store.save(current, ())
    assert len((await store.get(Workflow, "default", "w")).status.stored_templates) == 2


async def test_a_stale_save_conflicts_and_one_of_a_replaced_workflow_finds_nothing(store, other):
    stale = await store.create(workflow())
    await other.edit(Workflow, "default", "w", label("a"))
    with pytest.raises(Conflict):
        await store.save(stale, ())
    await other.delete(Workflow, "default", "w")
    await other.create(workflow())
    with pytest.raises(NotFound):
        await store.save(stale, ())


async def test_an_edit_writes_all_or_nothing_and_no_change_makes_no_version(store):
    created = await store.create(workflow(nodes=2))

    def change(found):
        del found.status.nodes["n0"]
        found.spec = structs.replace(found.spec, suspend=True)

    def fail(found):
        change(found)
        raise LookupError

    with pytest.raises(LookupError):
        await store.edit(Workflow, "default", "w", fail)
    assert await store.edit(Workflow, "default", "w", lambda found: None) == created
    edited = await store.edit(Workflow, "default", "w", change)
    assert edited == await store.get(Workflow, "default", "w")
    assert (list(edited.status.nodes), edited.spec.suspend) == (["n1"], True)
    assert edited.metadata.resource_version != created.metadata.resource_version


async def test_deletion_checks_its_conditions_and_waits_for_finalizers(store):
    await store.create(workflow(nodes=1, finalizers=["a/b"]))
    for condition in ({"uid": "other"}, {"version": "99"}):
        with pytest.raises(Conflict):
            await store.delete(Workflow, "default", "w", **condition)
    await store.delete(Workflow, "default", "w")
    held = await store.get(Workflow, "default", "w")
    assert held.metadata.deletion_timestamp
    assert held.status.nodes
    await store.edit(Workflow, "default", "w", lambda found: found.metadata.finalizers.clear())
    with pytest.raises(NotFound):
        await store.get(Workflow, "default", "w")


async def test_pages_hold_matching_summaries_newest_first_even_as_they_are_deleted(store):
    for i in range(10):
        await store.create(workflow(f"w{i}", nodes=2, labels={"odd": str(i % 2)}))
    await store.create(workflow("far", namespace="elsewhere", labels={"odd": "1"}))
    pages, after = [], ""
    while not pages or after:
        page = await store.list(Workflow, "default", selector="odd=1", limit=2, after=after)
        pages.append([item.metadata.name for item in page.items])
        for item in page.items:
            assert (item.spec.entrypoint, item.status) == ("main", WorkflowStatus())
            await store.delete(Workflow, "default", item.metadata.name)
        after = page.next
    assert pages == [["w9", "w7"], ["w5", "w3"], ["w1"]]
    with pytest.raises(PortError, match="does not continue"):
        await store.list(Workflow, after="1 OR 1")


async def test_a_watch_tells_of_another_connections_writes(store, other):
    first = await other.create(workflow(labels={"tier": "a"}))
    async with aclosing(store.watch(Workflow, selector="tier=a")) as changes:

        async def told():
            change = await asyncio.wait_for(anext(changes), 30)
            return change and (change.metadata.uid, change.deleted)

        assert [await told(), await told()] == [(first.metadata.uid, False), None]
        waiting = asyncio.ensure_future(told())
        await asyncio.sleep(0)
        await other.delete(Workflow, "default", "w")
        second = await other.create(workflow(labels={"tier": "a"}))
        assert [await waiting, await told()] == [
            (first.metadata.uid, True),
            (second.metadata.uid, False),
        ]
        await store.edit(Workflow, "default", "w", label("b"))
        assert await told() == (second.metadata.uid, True)


COUNTING = """
import asyncio, sys
from contextlib import suppress
from pathlib import Path
from tiphys.local.store.store import SqliteStore
from tiphys.base.errors import AlreadyExists
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap

def add_one(counter):
    counter.data["n"] = str(int(counter.data.get("n", 0)) + 1)

async def main(store):
    with suppress(AlreadyExists):
        await store.create(ConfigMap(metadata=ObjectMeta(name="c", namespace="default")))
    for _ in range(100):
        await store.edit(ConfigMap, "default", "c", add_one)

print(flush=True)
input()
asyncio.run(main(SqliteStore(Path(sys.argv[1]))))
"""


async def test_processes_that_race_from_an_empty_home_lose_no_write(tmp_path, store):
    command = [sys.executable, "-c", COUNTING, tmp_path]
    racers = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(4)
    ]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.flush()
    for racer in racers:
        racer.communicate()
    assert (await store.get(ConfigMap, "default", "c")).data == {"n": "400"}


async def test_a_later_format_or_a_damaged_file_is_refused_by_name(tmp_path, store):
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(PortError, match="has format 99"):
        await store.list(Workflow)
    (tmp_path / "store.db").write_bytes(b"not a database" * 100)
    with pytest.raises(PortError, match=r"store\.db"):
        await store.list(Workflow)


async def test_only_the_owner_may_read_the_file(tmp_path, store):
    await store.create(workflow())
    assert {path.stat().st_mode & 0o077 for path in tmp_path.glob("store.db*")} == {0}


async def test_a_long_list_of_children_may_grow_be_replaced_and_go(store, other):
    mine = await store.create(workflow(nodes=2))
    group = mine.status.nodes["n0"]

    async def save(saver):
        await saver.save(mine, ["n0"])
        assert await other.get(Workflow, "default", "w") == mine

    group.children = []
    for saver in (store, store, store, other, other, store):
        group.children += [f"c{len(group.children) + n}" for n in range(50)]
        await save(saver)
    untouched = await other.edit(Workflow, "default", "w", lambda stored: None)
    assert untouched.metadata.resource_version == mine.metadata.resource_version
    for children in (group.children[::-1], ["one"], group.children, None, group.children):
        group.children = children
        await save(store)
    del mine.status.nodes["n0"]
    await save(other)


async def test_the_bytes_written_for_a_loop_grow_no_faster_than_its_items(store, tmp_path):
    async def bytes_per_item(name, items):
        mine = await store.create(workflow(name, nodes=1))
        mine.status.nodes["n0"].children = children = []
        log = tmp_path / "store.db-wal"
        # While a reader stays, the log is never reused, and so its size is all that was written.
        with closing(sqlite3.connect(tmp_path / "store.db", isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM counters").fetchall()
            before = log.stat().st_size
            for first in range(0, items, 100):
                batch = [f"{name}-{n:020}" for n in range(first, first + 100)]
                mine.status.nodes |= {key: Node(id=key) for key in batch}
                children += batch
                await store.save(mine, ["n0", *batch])
            return (log.stat().st_size - before) / items

    small = await bytes_per_item("small", 1000)
    assert await bytes_per_item("large", 10_000) < 1.3 * small

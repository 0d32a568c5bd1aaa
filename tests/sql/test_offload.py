import pytest
import sqlalchemy as sa

from tiphys.base.errors import Forbidden, PortError
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.status import Node
from tiphys.sql.offload import GRACE_SECONDS, Offload

META = ObjectMeta(name="big", namespace="ns", uid="uid")


def some_nodes(count):
    return {f"n{n}": Node(id=f"n{n}", name=f"big[0].item({n * 7919})") for n in range(count)}


async def bytes_stored(database):
    query = sa.text("SELECT sum(length(nodes)) FROM tiphys_offloaded_nodes")
    return await database.read(None, lambda db: int(db.scalar(query)))


async def test_f20_a_save_writes_only_the_nodes_that_changed(database):
    offload, nodes = Offload(database), some_nodes(10_000)
    version = await offload.save(META, nodes)
    whole = await bytes_stored(database)
    for number in range(50):
        nodes[f"n{number}"].phase = "Succeeded"
        version = await offload.save(META, nodes, base=version, changed=[f"n{number}"])
    del nodes["n3"]
    version = await offload.save(META, nodes, base=version, changed=["n3"])
    assert await bytes_stored(database) < whole * 1.1
    assert list((await offload.load("uid", version)).items()) == list(nodes.items())


async def test_f10_a_version_that_kubernetes_refused_spoils_no_other(database):
    offload = Offload(database)
    base = await offload.save(META, some_nodes(5))
    lost, kept = some_nodes(5), some_nodes(5)
    lost["n0"].phase, kept["n1"].phase = "Failed", "Succeeded"
    await offload.save(META, lost, base=base, changed=["n0"])
    version = await offload.save(META, kept, base=base, changed=["n1"])
    assert await offload.load("uid", base) == some_nodes(5)
    assert await offload.load("uid", version) == kept


async def test_pruning_keeps_what_is_current_or_recent(database):
    now, nodes = 0, some_nodes(2)
    offload = Offload(database, lambda: now)
    first = version = await offload.save(META, nodes)
    now = GRACE_SECONDS * 2
    for number in range(10):
        nodes["n0"].message = str(number)
        version = await offload.save(META, nodes, base=version, changed=["n0"])

    async def current(*workflow):
        assert workflow == ("ns", "big", "uid")
        return version

    async def forbidden(*workflow):
        raise Forbidden("another install's namespace")

    assert await offload.prune(current) == 0
    now *= 2
    assert await offload.prune(forbidden) == 0
    assert await offload.prune(current) == 1
    assert await offload.load("uid", version) == nodes
    with pytest.raises(PortError, match="not in the database"):
        await offload.load("uid", first)

    gone, version = version, ""
    assert await offload.prune(current) == 1
    again = await offload.save(META, nodes, base=gone, changed=["n0"])
    assert await offload.load("uid", again) == nodes


async def test_the_bytes_written_for_a_loop_grow_no_faster_than_its_items(database):
    async def bytes_per_item(items):
        offload, group = Offload(database), Node(id="group", children=[])
        nodes = {"group": group}
        version, before = await offload.save(META, nodes), await bytes_stored(database)
        for first in range(0, items, 100):
            batch = [f"big-{n * 2654435761 % 2**32}" for n in range(first, first + 100)]
            nodes |= {key: Node(id=key) for key in batch}
            group.children += batch
            version = await offload.save(META, nodes, base=version, changed=["group", *batch])
        assert await offload.load("uid", version) == nodes
        return (await bytes_stored(database) - before) / items

    assert await bytes_per_item(3000) < 1.2 * await bytes_per_item(300)


async def test_a_long_list_of_children_may_be_replaced_or_saved_twice_from_one_base(database):
    offload, group = Offload(database), Node(id="group", children=[str(n) for n in range(100)])
    nodes = some_nodes(10) | {"group": group}

    async def save(base):
        version = await offload.save(META, nodes, base=base, changed=["group"])
        assert await offload.load("uid", version) == nodes
        return version

    base = await save(await save(""))
    for child in ("lost", "kept"):
        group.children.append(child)
        version = await save(base)
    for children in (group.children[::-1], ["one"], None):
        group.children = children
        version = await save(version)

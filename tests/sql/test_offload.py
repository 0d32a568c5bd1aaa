import pytest
import sqlalchemy as sa

from tiphys.ports.errors import Forbidden, PortError
from tiphys.spec.base import ObjectMeta
from tiphys.spec.status import Node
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
    for number in range(6):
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

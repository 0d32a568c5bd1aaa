import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiphys.kube.store import compression, node_packer
from tiphys.kube.store.compression import ALGORITHMS, compress, decompress
from tiphys.kube.store.node_packer import NodePacker
from tiphys.spec.types.status import Node

EDITS = st.dictionaries(
    st.sampled_from("abcdefghij"), st.sampled_from(["Running", "Succeeded", "Failed", None])
)


@settings(deadline=None, max_examples=150)
@given(st.sampled_from(ALGORITHMS), st.lists(EDITS, max_size=8))
def test_what_is_packed_is_always_the_present_nodes(algorithm, rounds):
    nodes, packer = {}, NodePacker(algorithm)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node_packer, "BLOCK_NODES", 2)
        for edits in rounds:
            nodes |= {name: Node(id=name, phase=phase) for name, phase in edits.items()}
            nodes = {name: node for name, node in nodes.items() if node.phase}
            content = decompress(packer.pack(nodes, edits))
            assert msgspec.json.decode(content, type=dict[str, Node]) == nodes


def test_finished_nodes_are_compressed_once(monkeypatch):
    sizes = []
    monkeypatch.setattr(node_packer, "compress", lambda text, _: sizes.append(len(text)) or b"")
    nodes = {str(number): Node(id=str(number), phase="Succeeded") for number in range(10_001)}
    packer = NodePacker("gzip")
    packer.pack(nodes, nodes)
    sizes.clear()
    nodes["new"] = Node(id="new", phase="Running")
    packer.pack(nodes, ["new"])
    assert sum(sizes) < 200


@settings(deadline=None, max_examples=60)
@given(st.sampled_from(ALGORITHMS), st.lists(st.tuples(st.booleans(), st.integers(0, 90))))
def test_a_loops_children_are_packed_whole_as_they_grow_or_are_replaced(algorithm, rounds):
    loop = Node(id='lo"op', phase="Running", children=[])
    nodes, packer = {"root": Node(id="root"), loop.id: loop}, NodePacker(algorithm)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(node_packer, "BLOCK_NODES", 30)
        for number, (is_replaced, added) in enumerate(rounds):
            if is_replaced:
                loop.children = loop.children[::-2]
            loop.children += [f"{number}-{each}" for each in range(added)]
            content = decompress(packer.pack(nodes, [loop.id]))
            assert msgspec.json.decode(content, type=dict[str, Node]) == nodes


def test_the_earlier_children_of_a_loop_are_compressed_once(monkeypatch):
    sizes = []
    monkeypatch.setattr(node_packer, "compress", lambda text, _: sizes.append(len(text)) or b"")
    loop = Node(id="loop", phase="Running", children=[str(number) for number in range(20_001)])
    nodes, packer = {"root": Node(id="root"), "loop": loop}, NodePacker("gzip")
    packer.pack(nodes, nodes)
    sizes.clear()
    loop.children.append("new")
    packer.pack(nodes, ["loop"])
    assert sum(sizes) < 200


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_damaged_or_explosive_content_is_refused(algorithm, monkeypatch):
    packed = compress(bytes(range(256)) * 20_000, algorithm)
    with pytest.raises(ValueError, match=r"."):
        decompress(packed[: len(packed) // 2])
    monkeypatch.setattr(compression, "LARGEST_CONTENT", 2**20)
    with pytest.raises(ValueError, match="more than 1 MiB"):
        decompress(packed)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_level_of_compression_is_the_one_that_is_set(algorithm, monkeypatch):
    content, sizes = msgspec.json.encode([Node(id=str(n * n)) for n in range(3000)]), []
    _, lowest, *_, highest = compression.LEVELS[algorithm]
    for level in (lowest, highest):
        monkeypatch.setenv("WORKFLOW_COMPRESSION_LEVEL", level)
        sizes.append(len(packed := compress(content, algorithm)))
        assert decompress(packed) == content
    assert sizes[0] != sizes[1]

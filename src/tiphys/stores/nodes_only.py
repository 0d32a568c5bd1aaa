"""A stored workflow's nodes, without the cost of its spec, its templates and its values."""

import msgspec
from msgspec import Struct, field

from tiphys.spec.types.status import Node
from tiphys.spec.types.values import Inputs, Outputs


class _Outline(Node, gc=False):
    """Its values are most of a node. Under names that no node has, the decoder skips them."""

    inputs: Inputs | None = field(default=None, name="(inputs)")
    outputs: Outputs | None = field(default=None, name="(outputs)")


class _Status(Struct, rename="camel"):
    nodes: dict[str, _Outline] = {}
    compressed_nodes: str = ""


class _Workflow(Struct):
    status: _Status


def plain_nodes(json: bytes) -> dict[str, Node] | None:
    """Without inputs and outputs. None if they are compressed or irregular: read it whole then."""
    try:
        status = msgspec.json.decode(json, type=_Workflow).status
    except (msgspec.DecodeError, RecursionError):
        return None
    return None if status.compressed_nodes else dict(status.nodes)

"""A stored workflow's nodes, without the cost of its spec and its stored templates."""

import msgspec
from msgspec import Struct

from tiphys.spec.types.status import Node


class _Status(Struct, rename="camel"):
    nodes: dict[str, Node] = {}
    compressed_nodes: str = ""


class _Workflow(Struct):
    status: _Status


def plain_nodes(json: bytes) -> dict[str, Node] | None:
    """None if they are compressed or irregular, so that the workflow must be read whole."""
    try:
        status = msgspec.json.decode(json, type=_Workflow).status
    except (msgspec.DecodeError, RecursionError):
        return None
    return None if status.compressed_nodes else status.nodes

"""Which variables an expression reads."""

from collections.abc import Iterator
from typing import NamedTuple

from tiphys.expressions.language.tree import Node


class Reference(NamedTuple):
    """A variable's longest static path. It is guarded if `??` or `?.` allows for its absence."""

    path: tuple[str, ...]
    guarded: bool


def find_references(
    node: Node, declared: frozenset[str] = frozenset(), guarded: bool = False
) -> Iterator[Reference]:
    if found := _static_path(node):
        if found.path[0] not in declared:
            yield Reference(found.path, guarded or found.guarded)
        return
    guarded_children = 0
    if node.kind == "binary":
        steps = enumerate(node.value, 1)
        guarded_children = max((step for step, (symbol, _) in steps if symbol == "??"), default=0)
    elif node.kind == "member" and node.value:
        guarded_children = 1
    for index, child in enumerate(node.children):
        names = declared | {node.value} if node.kind == "let" and index else declared
        yield from find_references(child, names, guarded or index < guarded_children)


def _static_path(node: Node) -> Reference | None:
    if node.kind == "name":
        return Reference((node.value,), False)
    if node.kind == "chain":
        return _static_path(node.children[0])
    if node.kind == "member":
        source, key = node.children
        if key.kind == "literal" and isinstance(key.value, str) and (base := _static_path(source)):
            return Reference((*base.path, key.value), base.guarded or node.value)
    return None


def declared_names(node: Node) -> Iterator[str]:
    if node.kind == "let":
        yield node.value
    for child in node.children:
        yield from declared_names(child)

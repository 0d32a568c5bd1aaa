"""Turn a syntax tree into closures."""

from collections.abc import Callable, Mapping
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.language import operators
from tiphys.expressions.language.builtins import BUILTINS
from tiphys.expressions.language.predicates import PREDICATES
from tiphys.expressions.language.tree import Node, PlacedError
from tiphys.expressions.limits import allocate_items, spend
from tiphys.expressions.text import to_bytes
from tiphys.expressions.values import is_nil, type_name


class Frame:
    """The state of one evaluation."""

    __slots__ = ("names", "pointers")

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self.pointers: tuple[Any, int, Any] = (None, 0, None)


Code = Callable[[Frame], Any]
_POINTER_SLOTS = {"": 0, "index": 1, "acc": 2}


class _ChainEnded(Exception):
    """A `?.` met nil, so the rest of its chain is skipped."""


def compile_node(node: Node) -> Code:
    return _COMPILERS[node.kind](node, *map(compile_node, node.children))


def _at(offset: int, operation: Callable[..., Any], *operands: Any) -> Any:
    """Run an operation, and blame its failure on a place in the source."""
    try:
        return operation(*operands)
    except PlacedError:
        raise
    except ExpressionError as error:
        raise PlacedError(error, offset) from None


def _literal(node: Node) -> Code:
    value = node.value
    return lambda frame: value


def _name(node: Node) -> Code:
    name = node.value
    return lambda frame: frame.names[name]


def _pointer(node: Node) -> Code:
    slot = _POINTER_SLOTS.get(node.value, 0)
    return lambda frame: frame.pointers[slot]


def _unary(node: Node, operand: Code) -> Code:
    operation, offset = operators.UNARY[node.value], node.offset
    return lambda frame: _at(offset, operation, operand(frame))


def _binary(node: Node, first: Code, *rest: Code) -> Code:
    steps = [
        (symbol, operators.BINARY.get(symbol), offset, right)
        for (symbol, offset), right in zip(node.value, rest, strict=True)
    ]

    def run(frame: Frame) -> Any:
        value = first(frame)
        for symbol, operation, offset, right in steps:
            if operation:
                value = _at(offset, operation, value, right(frame))
            elif symbol == "??":
                value = right(frame) if is_nil(value) else value
            elif _at(offset, operators.as_bool, value) == (symbol in ("&&", "and")):
                value = right(frame)
        return value

    return run


def _member(node: Node, source: Code, key: Code) -> Code:
    optional, offset = node.value, node.offset

    def run(frame: Frame) -> Any:
        value = source(frame)
        if optional and is_nil(value):
            raise _ChainEnded
        return _at(offset, operators.fetch, value, key(frame))

    return run


def _chain(node: Node, inner: Code) -> Code:
    def run(frame: Frame) -> Any:
        try:
            return inner(frame)
        except _ChainEnded:
            return None

    return run


def _slice(node: Node, source: Code, start: Code, end: Code) -> Code:
    offset = node.offset
    return lambda frame: _at(offset, operators.take_slice, source(frame), start(frame), end(frame))


def _call(node: Node, callee: Code, *arguments: Code) -> Code:
    name, offset = node.value, node.offset

    def invoke(function: Any, values: list[Any]) -> Any:
        if function is None:
            raise ExpressionError(f"invalid operation: cannot call nil: no function named {name}")
        if not isinstance(function, Function):
            raise ExpressionError(f"{type_name(function)} is not callable")
        return function.call(name, values, nil_is_zero=True)

    return lambda frame: _at(offset, invoke, callee(frame), [code(frame) for code in arguments])


def _builtin(node: Node, *arguments: Code) -> Code:
    name, offset, function = node.value, node.offset, BUILTINS[node.value]

    def invoke(values: list[Any]) -> Any:
        return function.call(name, values, nil_is_zero=False)

    return lambda frame: _at(offset, invoke, [code(frame) for code in arguments])


def _predicate(node: Node, source: Code, body: Code, *others: Code) -> Code:
    name, offset, cost = node.value, node.offset, node.children[1].size + 1
    predicate = PREDICATES[name].run

    def run(frame: Frame) -> Any:
        def run_body(*pointers: Any) -> Any:
            spend(cost)
            frame.pointers = pointers
            return body(frame)

        items, extra = source(frame), [code(frame) for code in others]
        if isinstance(items, str):
            spend(len(items) // 64)
            items = to_bytes(items)
        if isinstance(items, Mapping) and not items:
            items = []
        if not isinstance(items, list | tuple | bytes):
            raise PlacedError(f"builtin {name} takes only array (got {type_name(items)})", offset)
        outer = frame.pointers
        result = _at(offset, predicate, items, run_body, *extra)
        frame.pointers = outer
        return result

    return run


def _let(node: Node, value: Code, body: Code) -> Code:
    name = node.value

    def run(frame: Frame) -> Any:
        # The checker forbids shadowing, so nothing has to be put back.
        frame.names[name] = value(frame)
        return body(frame)

    return run


def _sequence(node: Node, *codes: Code) -> Code:
    return lambda frame: [code(frame) for code in codes][-1]


def _conditional(node: Node, condition: Code, then: Code, otherwise: Code) -> Code:
    offset = node.children[0].offset

    def run(frame: Frame) -> Any:
        return (then if _at(offset, operators.as_bool, condition(frame)) else otherwise)(frame)

    return run


def _list(node: Node, *items: Code) -> Code:
    def run(frame: Frame) -> Any:
        allocate_items(len(items) + 1)
        return [item(frame) for item in items]

    return run


def _map(node: Node, *codes: Code) -> Code:
    pairs = list(zip(codes[::2], codes[1::2], strict=True))

    def run(frame: Frame) -> Any:
        allocate_items(len(codes) + 4)
        result: dict[str, Any] = {}
        for key, value in pairs:
            # Of two equal keys, expr keeps the first.
            result.setdefault(_at(node.offset, operators.as_string, key(frame)), value(frame))
        return result

    return run


_COMPILERS: dict[str, Callable[..., Code]] = {
    "literal": _literal,
    "name": _name,
    "pointer": _pointer,
    "unary": _unary,
    "binary": _binary,
    "member": _member,
    "chain": _chain,
    "slice": _slice,
    "call": _call,
    "builtin": _builtin,
    "predicate": _predicate,
    "let": _let,
    "sequence": _sequence,
    "conditional": _conditional,
    "list": _list,
    "map": _map,
}

"""The syntax tree of expr, and errors that point into its source."""

from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import check_nesting, check_terms

_SNIPPET_RADIUS = 200


class Node:
    """One construct. What `value` and `children` hold depends on `kind`:

    literal      the value
    name         the name
    pointer      "" for #, or the name after it
    unary        the operator; the operand
    binary       (operator, offset) for each step, applied left to right; the operands
    member       whether it is `?.`; the object and the key
    chain        the end of the reach of the `?.` inside its one child
    slice        the object, the start and the end
    call         the function's name; the function and the arguments
    builtin      the name; the arguments
    predicate    the name; the list, the body, and any further argument
    let          the name; its value and the body
    sequence, conditional, list, map (keys and values in turn)
    """

    __slots__ = ("children", "depth", "kind", "offset", "size", "value")

    def __init__(self, kind: str, offset: int, value: Any = None, *children: "Node") -> None:
        self.kind = kind
        self.offset = offset
        self.value = value
        self.children = children
        # `a < b < c` and `a ?: b` use one node twice, and both uses count.
        self.size: int = 1 + sum(child.size for child in children)
        self.depth: int = max((child.depth + 1 for child in children), default=0)
        check_terms(self.size)
        check_nesting(self.depth)


class PlacedError(ExpressionError):
    """An error at an offset in the source, which only the entry point has at hand."""

    def __init__(self, cause: object, offset: int) -> None:
        super().__init__(cause)
        self.offset = offset

    def in_source(self, source: str) -> ExpressionError:
        """Add the line, the column and a caret, as expr does."""
        offset = min(self.offset, len(source))
        start = source.rfind("\n", 0, offset) + 1
        line = source[start:].partition("\n")[0].replace("\t", " ")
        if not line:
            return ExpressionError(self)
        number, column = source.count("\n", 0, offset) + 1, offset - start
        hidden = max(0, column - _SNIPPET_RADIUS)
        snippet = f" | {line[hidden : column + _SNIPPET_RADIUS]}\n | {'.' * (column - hidden)}^"
        return ExpressionError(f"{self} ({number}:{column + 1})\n{snippet}")

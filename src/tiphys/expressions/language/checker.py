"""The errors that expr reports before it runs anything.

expr knows the types of literals, of built-ins' results and of top-level variables, but not of what
is inside a map. So `retries == 1` is an error, while `inputs.parameters.n == 1` is merely false.
"""

from collections.abc import Mapping

from tiphys.expressions import regex
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.language.builtins import BUILTINS
from tiphys.expressions.language.predicates import PREDICATES
from tiphys.expressions.language.tree import Node, PlacedError
from tiphys.expressions.values import LIST_TYPE, MAP_TYPE, type_name

# The name of a Go type, or None if it is only known at run time.
Type = str | None

_NUMBER = ("int", "float64")
_TIME, _DURATION = "time.Time", "time.Duration"
_SIMPLE = (*_NUMBER, "string", "bool", LIST_TYPE, MAP_TYPE, _TIME, _DURATION)
_NUMERIC = {(a, b): "int" if a == b == "int" else "float64" for a in _NUMBER for b in _NUMBER}
_ORDERED = dict.fromkeys([*_NUMERIC, *((t, t) for t in ("string", _TIME, _DURATION))], "bool")
_DURATIONS = {(_DURATION, _DURATION): _DURATION}
_RESULTS: dict[str, Mapping[tuple[str, str], Type]] = {
    **{symbol: {("bool", "bool"): "bool"} for symbol in ("&&", "and", "||", "or")},
    **dict.fromkeys(("<", ">", "<=", ">="), _ORDERED),
    **dict.fromkeys(("/", "**", "^"), dict.fromkeys(_NUMERIC, "float64")),
    **{
        symbol: {("string", "string"): "bool"}
        for symbol in ("matches", "contains", "startsWith", "endsWith")
    },
    "+": _NUMERIC
    | _DURATIONS
    | {("string", "string"): "string", (_TIME, _DURATION): _TIME, (_DURATION, _TIME): _TIME},
    "-": _NUMERIC | _DURATIONS | {(_TIME, _TIME): _DURATION, (_TIME, _DURATION): _TIME},
    "*": {
        **_NUMERIC,
        **_DURATIONS,
        **{pair: None for n in _NUMBER for pair in ((n, _DURATION), (_DURATION, n))},
    },
    "%": {("int", "int"): "int"},
    "..": {("int", "int"): LIST_TYPE},
}
_POINTERS = {"map": ("index",), "reduce": ("index", "acc")}
_ANY_RESULT = ("map", "sum", "groupBy", "sortBy", "reduce")
_NAMED_RESULTS = {"Month": "time.Month", "Weekday": "time.Weekday"}
_EXTRA_RESULTS = {"toJson": "string"}


def static_type(value: object) -> Type:
    name = type_name(value)
    return name if name in _SIMPLE else None


def check(tree: Node, variables: Mapping[str, Type]) -> None:
    """Check a tree, given the type of each variable that exists."""
    _Checker(variables).visit(tree)


def _binary_type(symbol: str, left: Type, right: Type, offset: int) -> Type:
    if symbol == "??":
        return left if left == right else None
    if symbol in ("==", "!="):
        if not left or not right or left == right or (left, right) in _NUMERIC:
            return "bool"
    elif symbol == "in":
        if right == MAP_TYPE and left not in (None, "string"):
            raise PlacedError(f"cannot use {left} as type string in map key", offset)
        if right in (None, LIST_TYPE, MAP_TYPE) or (not left and right == "string"):
            return "bool"
    else:
        results = [
            result
            for (a, b), result in _RESULTS[symbol].items()
            if left in (None, a) and right in (None, b)
        ]
        if results:
            return results[0] if (left and right) or symbol not in ("+", "-", "*") else None
    types = f"{left or 'unknown'} and {right or 'unknown'}"
    raise PlacedError(f"invalid operation: {symbol} (mismatched types {types})", offset)


class _Checker:
    def __init__(self, variables: Mapping[str, Type]) -> None:
        self.variables = variables
        self.declared: dict[str, Type] = {}
        self.pointers: tuple[str, ...] = ()

    def visit(self, node: Node) -> Type:
        match node.kind:
            case "literal":
                return static_type(node.value)
            case "name":
                return self.name(node)
            case "pointer" if node.value and node.value not in self.pointers:
                raise PlacedError(f"unknown pointer #{node.value}", node.offset)
            case "let":
                return self.declaration(node)
            case "predicate":
                return self.predicate(node)
        types = [self.visit(child) for child in node.children]
        match node.kind:
            case "unary":
                return self.unary(node, types[0])
            case "binary":
                return self.binary(node, types)
            case "conditional":
                if types[0] not in (None, "bool"):
                    message = f"non-bool expression (type {types[0]}) used as condition"
                    raise PlacedError(message, node.children[0].offset)
                return types[1] if types[1] == types[2] else None
            case "builtin":
                try:
                    BUILTINS[node.value].check_count(node.value, len(types))
                except ExpressionError as error:
                    raise PlacedError(error, node.offset) from None
                return BUILTINS[node.value].result
            case "member" if types[0] in ("string", "bool", *_NUMBER):
                key = node.children[1]
                if key.kind == "literal" and types[1] == "string":
                    raise PlacedError(f"type {types[0]} has no field {key.value}", node.offset)
                raise PlacedError(f"type {types[0]}[{types[1]}] is undefined", node.offset)
            case "member" if types[0] == _TIME:
                # The method's result, so that `now().Month() == 12` is refused and not just false.
                return _NAMED_RESULTS.get(node.children[1].value)
            case "call" if node.children[0].kind == "name":
                return _EXTRA_RESULTS.get(node.value)
            case "call":
                return types[0]
            case "sequence":
                return types[-1]
            case "slice":
                return types[0]
        return {"list": LIST_TYPE, "map": MAP_TYPE}.get(node.kind)

    def name(self, node: Node) -> Type:
        if node.value in self.declared:
            return self.declared[node.value]
        if node.value not in self.variables and node.value != "$env":
            raise PlacedError(f"unknown name {node.value}", node.offset)
        return self.variables.get(node.value)

    def declaration(self, node: Node) -> Type:
        name = node.value
        if name in self.variables:
            raise PlacedError(f"cannot redeclare {name}", node.offset)
        if name in BUILTINS or name in PREDICATES:
            raise PlacedError(f"cannot redeclare builtin {name}", node.offset)
        if name in self.declared:
            raise PlacedError(f"cannot redeclare variable {name}", node.offset)
        self.declared[name] = self.visit(node.children[0])
        result = self.visit(node.children[1])
        del self.declared[name]
        return result

    def predicate(self, node: Node) -> Type:
        items, body, *others = node.children
        if (found := self.visit(items)) not in (None, LIST_TYPE):
            raise PlacedError(f"builtin {node.value} takes only array (got {found})", items.offset)
        for other in others:
            self.visit(other)
        outer, self.pointers = self.pointers, _POINTERS.get(node.value, ())
        if (found := self.visit(body)) not in (None, "bool") and node.value not in _ANY_RESULT:
            raise PlacedError(f"predicate should return boolean (got {found})", body.offset)
        self.pointers = outer
        return PREDICATES[node.value].result

    def unary(self, node: Node, operand: Type) -> Type:
        is_sign = node.value in ("+", "-")
        if operand and operand not in (_NUMBER if is_sign else ("bool",)):
            message = f"invalid operation: {node.value} (mismatched type {operand})"
            raise PlacedError(message, node.offset)
        return operand if is_sign else "bool"

    def binary(self, node: Node, types: list[Type]) -> Type:
        result = types[0]
        for (symbol, offset), right, found in zip(
            node.value, node.children[1:], types[1:], strict=True
        ):
            if symbol == "matches" and right.kind == "literal" and found == "string":
                try:
                    regex.compile_pattern(right.value)
                except ExpressionError as error:
                    raise PlacedError(error, offset) from None
            if symbol == "in" and result and right.kind == "list":
                _check_members(result, right, offset)
            result = _binary_type(symbol, result, found, offset)
        return result


def _check_members(needle: str, items: Node, offset: int) -> None:
    types = {static_type(item.value) if item.kind == "literal" else None for item in items.children}
    if len(types) == 1 and (member := types.pop()) not in (None, needle):
        if (needle, member) in _NUMERIC:
            return
        raise PlacedError(f"cannot use {needle} as type {member} in array", offset)

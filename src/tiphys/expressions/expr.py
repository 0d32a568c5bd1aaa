"""expr-lang as Argo runs it: in `{{= }}` tags and in every field named `expression`."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from tiphys.expressions.functions import Function
from tiphys.expressions.language.builtins import to_float, to_int
from tiphys.expressions.language.checker import Type, check, static_type
from tiphys.expressions.language.compiler import Frame, compile_node
from tiphys.expressions.language.parser import parse
from tiphys.expressions.language.references import Reference, declared_names, find_references
from tiphys.expressions.language.tree import Node, PlacedError
from tiphys.expressions.limits import cached_parser, metered
from tiphys.expressions.sprig.catalog import CHANGE_THEIR_ARGUMENT, Sprig
from tiphys.expressions.text import well_formed
from tiphys.expressions.values import from_json, to_json

__all__ = ["EXTRAS", "Expression", "Reference", "compile_expression"]


def _jsonpath(document: str, path: str) -> Any:
    from tiphys.expressions.jsonpath import query

    return query(from_json(document), path)


EXTRAS: Mapping[str, Any] = {
    "asInt": Function("any", to_int),
    "asFloat": Function("any", to_float),
    "toJson": Function("any", to_json),
    "jsonpath": Function("string string", _jsonpath),
    "sprig": Sprig(),
}


class Expression:
    """A parsed expression, which any thread may evaluate any number of times."""

    def __init__(self, source: str, tree: Node) -> None:
        found = tuple(dict.fromkeys(find_references(tree)))
        self.source = source
        self.references = tuple(ref for ref in found if ref.path[0] not in (*EXTRAS, "$env"))
        self._tree = tree
        self._code = compile_node(tree)
        self._names = {ref.path[0] for ref in found} | set(declared_names(tree))
        self._may_change_variables = any(
            path[0] == "$env"
            or (path[0] == "sprig" and path[-1] in ("sprig", *CHANGE_THEIR_ARGUMENT))
            for path, _ in found
        )
        self._checked_for: dict[str, Type] | None = None

    @metered
    def evaluate(self, variables: Mapping[str, Any], *, extras: bool = True) -> Any:
        """Return the value. `extras` adds asInt, asFloat, toJson, jsonpath and sprig."""
        names = self._bind(variables, EXTRAS if extras else {})
        types = {name: static_type(value) for name, value in names.items()}
        try:
            if types != self._checked_for:
                check(self._tree, types)
                self._checked_for = types
            result = self._code(Frame(names))
        except PlacedError as error:
            raise error.in_source(self.source) from None
        return well_formed(result) if type(result) is str else result

    def _bind(self, variables: Mapping[str, Any], extras: Mapping[str, Any]) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for name in self._names:
            if name in extras:
                names[name] = extras[name]
            elif name == "$env":
                names[name] = ChainMap({}, extras, self._own(variables))  # type: ignore[arg-type]
            elif name in variables:
                names[name] = self._own(variables[name])
        return names

    def _own(self, value: Any) -> Any:
        return _private(value) if self._may_change_variables else value


def _private(value: Any) -> Any:
    """Copy what sprig.set and the like could otherwise change for the caller."""
    if type(value) is dict:
        return {key: _private(item) for key, item in value.items()}
    if type(value) is list:
        return [_private(item) for item in value]
    return _CopiedOnRead(value) if isinstance(value, Mapping) else value


class _CopiedOnRead(Mapping[str, Any]):
    def __init__(self, source: Mapping[str, Any]) -> None:
        self._source = source
        self._copies: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._copies:
            self._copies[key] = _private(self._source[key])
        return self._copies[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)


@cached_parser
def compile_expression(source: str) -> Expression:
    """Parse an expression. Unknown names and wrong types are reported when it is evaluated."""
    try:
        return Expression(source, parse(source))
    except PlacedError as error:
        raise error.in_source(source) from None

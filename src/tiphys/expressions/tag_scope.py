"""The variables that tags see: flat dotted names, which expressions see as nested maps."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any, Final

MISSING: Final = object()


class Scope(Mapping[str, Any]):
    """One layer of variables over its parent's. A value of None is an output that is absent."""

    __slots__ = ("_nested", "parent", "variables")

    def __init__(self, values: dict[str, Any], parent: "Scope | None" = None) -> None:
        self.variables = values
        self.parent = parent
        self._nested: Mapping[str, Any] | None = None

    def set(self, name: str, value: Any) -> None:
        self.variables[name] = value
        self._nested = None

    def find(self, name: str) -> Any:
        """The value of a dotted name, or MISSING."""
        value = self.variables.get(name, MISSING)
        if value is MISSING and self.parent is not None:
            return self.parent.find(name)
        return value

    def own_tree(self) -> Mapping[str, Any]:
        if self._nested is None:
            self._nested = nest(self.variables)
        return self._nested

    def __getitem__(self, root: str) -> Any:
        own = self.own_tree().get(root, MISSING)
        inherited = MISSING if self.parent is None else self.parent.get(root, MISSING)
        if own is MISSING and inherited is MISSING:
            raise KeyError(root)
        return inherited if own is MISSING else _overlay(own, inherited)

    def __iter__(self) -> Iterator[str]:
        return iter({**dict.fromkeys(self.parent or ()), **dict.fromkeys(self.own_tree())})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted names into nested maps. As in Argo, `a.b` hides a value named `a`.

    A name that ends in a dot makes a map that may stay empty.
    """
    tree: dict[str, Any] = {}
    for name, value in values.items():
        *path, last = name.split(".")
        level = tree
        for part in path:
            if type(level.get(part)) is not dict:
                level[part] = {}
            level = level[part]
        if last and type(level.get(last)) is not dict:
            level[last] = value
    return tree


def _overlay(own: Any, inherited: Any) -> Any:
    if type(own) is dict and type(inherited) is dict:
        return inherited | {key: _overlay(value, inherited.get(key)) for key, value in own.items()}
    if isinstance(own, Mapping) and isinstance(inherited, Mapping):
        return ChainMap(own, inherited)  # type: ignore[arg-type]  # Never written to.
    return own

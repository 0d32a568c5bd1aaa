"""The `fields` parameter: dotted paths to keep, or after a leading `-`, to leave out."""

from typing import Any, TypeAlias

import msgspec

from tiphys.operations.requests import Refused

_Tree: TypeAlias = dict[str, "_Tree | None"]  # None stands for the whole value.
_DEEPEST = 32


class Fields:
    def __init__(self, text: str) -> None:
        self._excludes = text.startswith("-") or not text
        self._tree: _Tree | None = {}
        for path in filter(None, text.removeprefix("-").split(",")):
            if path.count(".") > _DEEPEST:
                raise Refused(f"a path in fields may have at most {_DEEPEST} parts")
            self._tree = _with_path(self._tree, path.split("."))

    def below(self, path: str) -> "Fields":
        """The same choice, for the value at a path."""
        inner = Fields("")
        inner._excludes, inner._tree = self._excludes, self._tree
        for name in path.split("."):
            if inner._tree is not None:
                inner._tree = inner._tree.get(name, {})
        return inner

    def keeps(self, path: str) -> bool:
        """Whether any of the value at a path stays."""
        return self.below(path)._tree != (None if self._excludes else {})

    def apply(self, value: Any) -> Any:
        if self._tree == ({} if self._excludes else None):
            return value
        if self._tree is None:
            return {}
        is_json = isinstance(value, msgspec.Raw)
        plain = msgspec.json.decode(value) if is_json else msgspec.to_builtins(value)
        return self._trim(plain, self._tree)

    def _trim(self, value: Any, tree: _Tree) -> Any:
        if isinstance(value, list):
            return [self._trim(item, tree) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for name, item in value.items():
            if inner := tree.get(name):
                kept[name] = self._trim(item, inner)
            elif (name in tree) != self._excludes:
                kept[name] = item
        return kept


def _with_path(tree: _Tree | None, names: list[str]) -> _Tree | None:
    if tree is None or not names:
        return None
    return tree | {names[0]: _with_path(tree.get(names[0], {}), names[1:])}

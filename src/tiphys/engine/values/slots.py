"""Finds the strings of a struct that hold tags, once, so that each use visits only those."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct, structs

T = TypeVar("T")
Rewrite: TypeAlias = Callable[[str], str]
_Filler: TypeAlias = Callable[[Rewrite], Any]


class Slots(Generic[T]):
    __slots__ = ("_filler", "value")

    def __init__(self, value: T) -> None:
        self.value = value
        self._filler = _filler_for(value)

    def __bool__(self) -> bool:
        return self._filler is not None

    def fill(self, rewrite: Rewrite) -> T:
        """A copy with those strings rewritten. It shares every part that has no tag."""
        return self.value if self._filler is None else self._filler(rewrite)


def _filler_for(value: Any) -> _Filler | None:
    kind = type(value)
    if kind is str:
        return (lambda rewrite: rewrite(value)) if "{{" in value else None
    if kind is list:
        return _list_filler(value)
    if kind is dict:
        return _dict_filler(value)
    if isinstance(value, Struct):
        return _struct_filler(value)
    return None


def _list_filler(values: list[Any]) -> _Filler | None:
    fillers = [(at, filler) for at, value in enumerate(values) if (filler := _filler_for(value))]
    if not fillers:
        return None

    def fill(rewrite: Rewrite) -> list[Any]:
        copy = values.copy()
        for at, filler in fillers:
            copy[at] = filler(rewrite)
        return copy

    return fill


def _dict_filler(values: dict[str, Any]) -> _Filler | None:
    fillers = [(key, filler) for key, value in values.items() if (filler := _filler_for(value))]
    keys_have_tags = any("{{" in key for key in values)
    if not fillers and not keys_have_tags:
        return None

    def fill(rewrite: Rewrite) -> dict[str, Any]:
        copy = values | {key: filler(rewrite) for key, filler in fillers}
        return {rewrite(key): value for key, value in copy.items()} if keys_have_tags else copy

    return fill


def _struct_filler(struct: Struct) -> _Filler | None:
    fillers = [
        (name, filler)
        for name, value in zip(struct.__struct_fields__, structs.astuple(struct), strict=True)
        if value and (filler := _filler_for(value))
    ]
    if not fillers:
        return None
    return lambda rewrite: structs.replace(struct, **{name: f(rewrite) for name, f in fillers})

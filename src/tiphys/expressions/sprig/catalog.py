"""The `sprig` variable. A family of functions is imported when a name is first sought in it."""

from collections.abc import Iterator, Mapping
from importlib import import_module

from tiphys.expressions.functions import Function

# The most used and cheapest to import come first.
_FAMILIES = (
    *("strings", "defaults", "lists", "dictionaries", "arithmetic", "patterns", "words"),
    *("dates", "paths", "versions", "encodings", "randomness", "passwords", "certificates"),
)
CHANGE_THEIR_ARGUMENT = {
    "set",
    "unset",
    "merge",
    "mergeOverwrite",
    "mustMerge",
    "mustMergeOverwrite",
}


def _families() -> Iterator[Mapping[str, Function]]:
    for family in _FAMILIES:
        yield import_module(f"tiphys.expressions.sprig.{family}").FUNCTIONS


class Sprig(Mapping[str, Function]):
    def __getitem__(self, name: str) -> Function:
        for functions in _families():
            if name in functions:
                return functions[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for functions in _families() for name in functions)

    def __len__(self) -> int:
        return sum(map(len, _families()))

"""Sprig's dictionary functions. `set`, `unset` and the merges change their first argument."""

from collections.abc import Mapping
from functools import partial
from itertools import zip_longest
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.language.operators import as_string
from tiphys.expressions.limits import spend
from tiphys.expressions.sprig.conventions import is_empty, to_text, with_must_twins
from tiphys.expressions.values import sorted_keys, type_name

Pairs = Mapping[str, Any]


def _writable(pairs: Pairs) -> dict[str, Any]:
    return pairs if type(pairs) is dict else dict(pairs)


def _dictionary(*items: Any) -> Pairs:
    return dict(zip_longest(map(to_text, items[::2]), items[1::2], fillvalue=""))


def _set(pairs: Pairs, key: str, value: Any) -> Pairs:
    result = _writable(pairs)
    result[key] = value
    return result


def _unset(pairs: Pairs, key: str) -> Pairs:
    result = _writable(pairs)
    result.pop(key, None)
    return result


def _merge(target: Pairs, *sources: Pairs, overwrite: bool) -> Pairs:
    result = _writable(target)
    for source in sources:
        spend(len(source) * 4)
        for key, new in list(source.items()):
            old = result.get(key)
            if isinstance(old, Mapping) and isinstance(new, Mapping):
                result[key] = _merge(old, new, overwrite=overwrite)
            elif overwrite or (new is not None and is_empty(old)):
                result[key] = new
    return result


def _dig(*arguments: Any) -> Any:
    *keys, fallback, value = arguments
    for key in map(as_string, keys):
        if not isinstance(value, Mapping):
            raise ExpressionError(f"dig cannot look for {key} in {type_name(value)}")
        if key not in value:
            return fallback
        value = value[key]
    return value


FUNCTIONS = {
    "dict": Function("any...", _dictionary),
    "get": Function("map string", lambda pairs, key: pairs.get(key, "")),
    "set": Function("map string any", _set),
    "unset": Function("map string", _unset),
    "hasKey": Function("map string", lambda pairs, key: key in pairs),
    "pluck": Function("string map...", lambda key, *maps: [m[key] for m in maps if key in m]),
    "keys": Function("map...", lambda *maps: [key for m in maps for key in sorted_keys(m)]),
    "values": Function("map", lambda pairs: [pairs[key] for key in sorted_keys(pairs)]),
    "pick": Function("map string...", lambda m, *keys: {key: m[key] for key in keys if key in m}),
    "omit": Function("map string...", lambda m, *keys: {key: m[key] for key in set(m) - set(keys)}),
    "dig": Function("any any any any...", _dig),
    **with_must_twins(
        {
            "merge": Function("map map...", partial(_merge, overwrite=False)),
            "mergeOverwrite": Function("map map...", partial(_merge, overwrite=True)),
        }
    ),
}

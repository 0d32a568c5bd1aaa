"""Kubernetes' strategic merge patch, for pod specs and containers."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from tiphys.spec.problems import InvalidInput, Problem

T = TypeVar("T")

# The lists that merge item by item, and the field that tells their items apart. Any other list is
# replaced. Within a pod no two lists of one name differ in this, so the name is enough.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "ephemeralContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "schedulingGates": "name",
    "resourceClaims": "name",
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
    "ownerReferences": "uid",
}
_PATCH = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder/"
_DELETE_FROM = "$deleteFromPrimitiveList/"


def merge_patch(base: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """`base` with `patch` applied. Neither is changed, and the result may share parts with them.

    Raises InvalidInput for an unknown directive, or a list item without its merge key.
    """
    directive = patch.get(_PATCH, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise InvalidInput(f"unknown {_PATCH} '{directive}': use merge, replace or delete")
    if directive == "delete":
        return {}
    merged = {} if directive == "replace" else dict(base)
    if _RETAIN in patch:
        retained = _directive_list(patch, _RETAIN)
        merged = {name: value for name, value in merged.items() if name in retained}
    for name, value in patch.items():
        if name in (_PATCH, _RETAIN) or name.startswith((_ORDER, _DELETE_FROM)):
            continue
        old = merged.get(name)
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict):
            merged[name] = merge_patch(old if isinstance(old, dict) else {}, value)
        elif isinstance(value, list):
            merged[name] = _merge_list(name, old if isinstance(old, list) else [], value)
        else:
            merged[name] = value
    for name in patch:
        if name.startswith((_ORDER, _DELETE_FROM)):
            _apply_list_directive(merged, name, _directive_list(patch, name))
    return merged


def merge_by_key(
    base: Sequence[T],
    patch: Sequence[T],
    key: Callable[[T], Hashable],
    merge: Callable[[T, T], T],
) -> list[T]:
    """Merge items of equal key, in Kubernetes' order, which `$(VAR)` and init containers feel.

    The patch's items keep the patch's order. An item of the base alone goes ahead of one only if
    it was ahead of it in the base, so new items come first.
    """
    rank = {key(item): index for index, item in reversed(list(enumerate(base)))}
    patched: dict[Hashable, T] = {}
    for item in patch:
        name = key(item)
        if name in patched or name in rank:
            item = merge(patched[name] if name in patched else base[rank[name]], item)
        patched[name] = item
    waiting = [item for item in reversed(base) if key(item) not in patched]
    result: list[T] = []
    for name, item in patched.items():
        while waiting and rank[key(waiting[-1])] < rank.get(name, -1):
            result.append(waiting.pop())
        result.append(item)
    return result + waiting[::-1]


def _merge_list(name: str, base: list[Any], patch: list[Any]) -> list[Any]:
    if {_PATCH: "replace"} in patch:
        base, patch = [], [item for item in patch if item != {_PATCH: "replace"}]
    if name == "finalizers":
        return merge_by_key(base, patch, str, lambda _, new: new)
    if name not in _MERGE_KEYS:
        return patch
    field = _MERGE_KEYS[name]
    for index, item in enumerate(patch):
        if not isinstance(item, dict) or item.get(field) is None:
            message = f"does not contain declared merge key: {field}"
            raise InvalidInput(Problem(message, path=(name, index)))

    def key(item: Any) -> str:
        return _item_key(name, item)

    deleted = {key(item) for item in patch if item.get(_PATCH) == "delete"}
    base = [item for item in base if key(item) not in deleted]
    known = set(map(key, base))
    changes = [
        item if key(item) in known else merge_patch({}, item)
        for item in patch
        if item.get(_PATCH) != "delete"
    ]
    return merge_by_key(base, changes, key, merge_patch)


def _item_key(name: str, item: Any) -> str:
    return str(item.get(_MERGE_KEYS.get(name)) if isinstance(item, dict) else item)


def _directive_list(patch: dict[str, Any], name: str) -> list[Any]:
    if not isinstance(items := patch[name], list):
        raise InvalidInput(f"{name} must be a list")
    return items


def _apply_list_directive(merged: dict[str, Any], directive: str, listed: list[Any]) -> None:
    name = directive.partition("/")[2]
    if not isinstance(items := merged.get(name), list):
        return
    if directive.startswith(_DELETE_FROM):
        merged[name] = [item for item in items if item not in listed]
        return
    present = {_item_key(name, item) for item in items}
    order = [item for item in listed if _item_key(name, item) in present]
    merged[name] = merge_by_key(items, order, lambda item: _item_key(name, item), lambda a, _: a)

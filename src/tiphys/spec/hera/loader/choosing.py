"""Which of a module's objects are meant, and which templates they bring along."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import date
from enum import Enum
from types import ModuleType
from typing import Any

from .offline import KINDS

_TEMPLATE_KINDS = ("WorkflowTemplate", "ClusterWorkflowTemplate")
_REFERENCES = ("templateRef", "workflowTemplateRef")


class Unusable(Exception):
    """Its arguments are what is wrong, and the names that could be given."""


def chosen_from(
    module: ModuleType, others: list[ModuleType], sent: list[Any], name: str, named: Any
) -> list[Any]:
    """`named` is what `name` stands for in the module, and `others` are the project's modules."""
    found = _distinct([*_held_by(module), *sent])
    labels = [_label(each, module) for each in found]
    if name:
        if named is None:
            named = [each for each in found if _name_of(each) == name.rstrip("-")]
        if _is_manifest(named):
            return [named]
        if chosen := _distinct(_resources_in(named)):
            return chosen
        if name not in vars(module):
            raise Unusable(f"defines no '{name}'", labels)
        if callable(vars(module)[name]):
            raise Unusable(f"has a function '{name}' that returns no Hera workflow", labels)
        kind = type(vars(module)[name]).__name__
        raise Unusable(f"has '{name}' of the type {kind}, which is no Hera workflow", labels)
    if not found:
        raise Unusable("defines no Hera workflow when it is imported", [])
    imported = {id(each) for other in others for each in _held_by(other)}
    held = _distinct(_held_by(module))
    return [each for each in found if id(each) not in imported] or held or found


def described(
    chosen: list[Any], module: ModuleType, others: list[ModuleType], sent: list[Any]
) -> list[dict[str, Any]]:
    """The chosen objects, and then the project's templates to which they refer."""
    homes = {id(each): home for home in (module, *others) for each in _held_by(home)}
    known = [*sent, *(each for home in (module, *others) for each in _held_by(home))]
    spare = [each for each in _distinct(known) if _kind_of(each) in _TEMPLATE_KINDS]
    waiting = list(chosen)
    by_text: dict[str, dict[str, Any]] = {}
    for index, each in enumerate(waiting):  # It grows by the templates.
        manifest = _manifest(each)
        home = homes.get(id(each), module)
        text = manifest if isinstance(manifest, str) else json.dumps(manifest, default=_plain)
        entry = {"label": _label(each, module), "file": home.__file__, "text": text}
        # `w.build()` may have been sent beside `w` itself.
        by_text.setdefault(text, {**entry, "is_chosen": index < len(chosen)})
        for wanted in set(_referenced(manifest)):
            taken = {(_kind_of(other), _name_of(other)) for other in waiting}
            waiting += [
                other
                for other in spare
                if (_name_of(other) == wanted or "{{" in wanted)
                and (_kind_of(other), _name_of(other)) not in taken
            ]
    return list(by_text.values())


def is_usable(value: Any) -> bool:
    return _is_manifest(value) or bool(_resources_in(value))


def _kind_of(value: Any) -> str:
    """Empty unless it is one of Hera's resources, or one of the models that those build."""
    if "hera.workflows" not in sys.modules:
        return ""
    classes = (each for each in type(value).__mro__ if each.__module__.startswith("hera."))
    return next((each.__name__ for each in classes if each.__name__ in KINDS), "")


def _name_of(value: Any) -> str:
    holder = value if hasattr(value, "generate_name") else getattr(value, "metadata", None)
    name = getattr(holder, "name", None) or getattr(holder, "generate_name", None) or ""
    return name.rstrip("-")


def _label(value: Any, module: ModuleType) -> str:
    return next((key for key, each in vars(module).items() if each is value), _name_of(value))


def _is_manifest(value: Any) -> bool:
    """It needs no Hera, so it counts only if it is asked for by name."""
    is_text = isinstance(value, str) and "\n" in value
    is_mapping = isinstance(value, dict) and "kind" in value
    is_foreign = not type(value).__module__.startswith("hera.") and hasattr(value, "to_dict")
    return is_text or is_mapping or is_foreign


def _resources_in(value: Any) -> list[Any]:
    # By its type, since `isinstance` would wake a lazy proxy.
    kind = type(value)
    members = value.values() if kind is dict else value if kind in (list, tuple) else [value]
    return [each for each in members if _kind_of(each)]


def _held_by(module: ModuleType) -> list[Any]:
    return [each for value in list(vars(module).values()) for each in _resources_in(value)]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({id(each): each for each in values}.values())


def _manifest(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if not _kind_of(value):
        return value
    dump = value.model_dump if hasattr(value, "model_dump") else value.dict
    fields = dump(exclude_none=True, by_alias=True)
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": _kind_of(value), **fields}


def _plain(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    return value.isoformat() if isinstance(value, date) else str(value)


def _referenced(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            if key in _REFERENCES and isinstance(each, dict):
                yield str(each.get("name"))
            yield from _referenced(each)
    elif isinstance(value, list):
        for each in value:
            yield from _referenced(each)

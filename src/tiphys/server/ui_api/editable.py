"""A stored template or cron workflow as the editor's text, and what saving a text makes of it."""

from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct, structs

from tiphys.spec import keys
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.kinds import CronWorkflow, Resource
from tiphys.spec.yaml.writing import to_yaml

# Beside the state: what the controller and the server record about an object.
_RECORDS = frozenset(
    {
        "cronworkflows.argoproj.io/last-used-schedule",
        keys.ARGO + "action",
        *keys.CREATOR_LABELS,
        *(key.replace("creator", "actor") for key in keys.CREATOR_LABELS),
    }
)


class Base(Struct, frozen=True, rename="camel"):
    """What an edit began from. A version would not do: a cron workflow's changes with each run."""

    digest: str = ""
    is_suspended: bool = False  # A cron workflow's own button changes this beside the editor.
    text: str = ""  # From which a conflict tells the others' changes.


def is_recorded(key: str) -> bool:
    """The editor does not show this label or annotation, and an edit leaves it as it is."""
    return key in _RECORDS or keys.is_state(key)


def text_of(resource: Resource) -> str:
    return to_yaml(_content(resource))


def base_of(resource: Resource) -> Base:
    content = _content(resource)
    text = to_yaml(content)
    if isinstance(resource, CronWorkflow):
        content["spec"].pop("suspend", None)
    return Base(sha256(_encoded(content)).hexdigest(), is_suspended(resource), text)


def is_suspended(resource: Resource) -> bool:
    return isinstance(resource, CronWorkflow) and bool(resource.spec.suspend)


def is_alike(one: Resource, other: Resource) -> bool:
    return _encoded(_content(one)) == _encoded(_content(other))


def as_saved(edited: Resource, stored: Resource, base: Base) -> Resource:
    """The edited object, with what the editor has no say in."""
    old, new = stored.metadata, edited.metadata
    metadata = structs.replace(
        old,
        labels=_written(new.labels) | _recorded(old.labels),
        annotations=_written(new.annotations) | _recorded(old.annotations),
    )
    saved = structs.replace(edited, metadata=metadata)
    if isinstance(saved, CronWorkflow) and is_suspended(saved) == base.is_suspended:
        assert isinstance(stored, CronWorkflow)
        saved.spec = structs.replace(saved.spec, suspend=stored.spec.suspend)
    return saved


def _content(resource: Resource) -> dict[str, Any]:
    metadata = resource.metadata
    shown = {
        "name": metadata.name,
        "namespace": metadata.namespace,
        "labels": _written(metadata.labels),
        "annotations": _written(metadata.annotations),
    }
    return {
        "apiVersion": API_VERSION,
        "kind": type(resource).__name__,
        "metadata": {key: value for key, value in shown.items() if value},
        "spec": msgspec.to_builtins(resource).get("spec", {}),
    }


def _encoded(content: dict[str, Any]) -> bytes:
    return msgspec.json.encode(content, order="sorted")


def _written(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if not is_recorded(key)}


def _recorded(pairs: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in pairs.items() if is_recorded(key)}

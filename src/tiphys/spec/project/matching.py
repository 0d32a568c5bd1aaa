"""Which entry of a project file applies to an image, a volume or a step, and what it gives."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar

from tiphys.spec.project.types import ImageStandIn, ProjectFile, Stub
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Parameter

T = TypeVar("T")

_MOUNT = re.compile(r"(.+):(/[^:]*)(?::(rw|ro|private))?", re.DOTALL)
_TAG_OR_DIGEST = re.compile(r"(:[^/:@]*)?(@[^/]*)?\Z")
_ITEM_OR_ATTEMPT = re.compile(r"\([^()]*\)")


class HostMount(NamedTuple):
    source: str
    path: str
    mode: str

    def __str__(self) -> str:
        return ":".join(self)


def parse_mount(text: str) -> HostMount:
    """Raises ValueError."""
    found = _MOUNT.fullmatch(text)
    if found is None or not found[2].strip("/."):
        raise ValueError(
            f"'{text}' is not a mount such as data:/data, data:/data:ro or .:/app:private"
        )
    return HostMount(found[1], found[2], found[3] or "rw")


def without_tag(image: str) -> str:
    return _TAG_OR_DIGEST.sub("", image, count=1)


def stand_in_for(image: str, settings: ProjectFile) -> ImageStandIn | None:
    """The entry with the whole name, then that without a tag, then the first pattern to match."""
    names, entries = (image, without_tag(image)), settings.images
    patterns = (key for key in entries if any(fnmatchcase(name, key) for name in names))
    return next((entries[key] for key in (*names, *patterns) if key in entries), None)


def folder_for(volume: KubeObject, settings: ProjectFile) -> str:
    names = (
        (volume.get("persistentVolumeClaim") or {}).get("claimName"),
        (volume.get("hostPath") or {}).get("path"),
        volume.get("name"),
    )
    return next((settings.volumes[name] for name in names if name in settings.volumes), "")


def entry_for(step: str, template: str, entries: Mapping[str, T]) -> T | None:
    """`step` is its name, or its node's. That is more specific than the template's."""
    name = _ITEM_OR_ATTEMPT.sub("", step).rpartition(".")[2]
    return next((entries[key] for key in (name, template) if key and key in entries), None)


def outputs_left_out(template: Template, stub: Stub) -> Stub:
    """The outputs that the template must have and the stub does not give, with blank values."""
    outputs = template.outputs
    return Stub(
        parameters={p.name: "" for p in outputs.parameters if stubbed_value(p, stub) is None},
        artifacts={
            each.name: ""
            for each in outputs.artifacts
            if not each.optional and each.name not in stub.artifacts
        },
    )


def stubbed_value(parameter: Parameter, stub: Stub) -> str | None:
    default = parameter.value_from.default if parameter.value_from else parameter.value
    return stub.parameters.get(parameter.name, default)

"""The templates, ConfigMaps and Secrets that a project gives to each of its runs."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tiphys.base.errors import PortError
from tiphys.spec import keys
from tiphys.spec.hera.target import python_target
from tiphys.spec.problems import WARNING, Problem
from tiphys.spec.project.types import Project, ValueSource
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Resource, Secret, Workflow, WorkflowEventBinding
from tiphys.spec.yaml.reading import Document, Reading, without_faulty

_LARGEST_VALUE = 1 << 20  # Kubernetes allows no more for a whole object.


def library_of(project: Project, home: Path, tell: Callable[[str], None]) -> list[Document]:
    """What the project's `files` hold. A faulty one must not hold up runs that do not use it."""
    if not project.settings.files:
        return []
    from tiphys.local.project.consent import not_yet_allowed

    reading = Reading()
    for path in project.settings.files:
        if python_target(path) and not_yet_allowed(project, home):
            message = f"left out {os.path.relpath(path)}, which is a program"
            tell(Problem(message, WARNING, suggestion="`tiphys allow` lets it run.").render())
        else:
            reading.add_path(os.path.relpath(path))
    kept = [
        d for d in reading.documents if not isinstance(d.resource, Workflow | WorkflowEventBinding)
    ]
    return without_faulty(kept, reading.problems, tell)


def values_of(project: Project, namespace: str) -> list[Resource]:
    """Each object has the keys whose variable or file is there."""
    found: list[Resource] = [
        Secret(metadata=ObjectMeta(name=name, namespace=namespace), data=entries)
        for name, entries in _present(project.settings.secrets)
    ]
    for name, entries in _present(project.settings.config_maps):
        labels = {keys.CONFIG_MAP_TYPE: "Parameter"}  # So that a parameter may read it too.
        config_map = ConfigMap(metadata=ObjectMeta(name=name, namespace=namespace, labels=labels))
        for key, data in entries.items():
            try:
                config_map.data[key] = data.decode()
            except UnicodeDecodeError:
                config_map.binary_data[key] = data
        found.append(config_map)
    return found


def why_absent(source: ValueSource) -> str:
    """Empty if it has a value."""
    if _read(source) is not None:
        return ""
    return f"the variable {source.env} is not set" if source.env else f"there is no {source.file}"


def _present(objects: dict[str, dict[str, ValueSource]]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """With none of its keys an object is absent, so that one from elsewhere may serve."""
    for name, sources in objects.items():
        entries = {key: data for key, each in sources.items() if (data := _read(each)) is not None}
        if entries or not sources:
            yield name, entries


def _read(source: ValueSource) -> bytes | None:
    if source.file and os.path.isfile(source.file):
        with open(source.file, "rb") as file:
            if len(data := file.read(_LARGEST_VALUE + 1)) > _LARGEST_VALUE:
                raise PortError(
                    f"{source.file} is larger than a Secret or a ConfigMap may be, 1 MiB"
                )
        return data
    texts = (source.value, os.environ.get(source.env) if source.env else None, source.default)
    return next((os.fsencode(text) for text in texts if text is not None), None)

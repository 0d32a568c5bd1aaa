"""The files that a resource template gives kubectl."""

import json
from pathlib import Path
from typing import Any

from msgspec import structs

from tiphys.artifacts.storage import Storage
from tiphys.executor.errors import StepFailed
from tiphys.executor.paths import map_path
from tiphys.executor.staging import stage_inputs
from tiphys.ports.task import Task
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import API_VERSION
from tiphys.spec.types.template import ResourceTemplate
from tiphys.spec.types.values import Inputs
from tiphys.spec.yaml.reading import read_file
from tiphys.spec.yaml.source import Source
from tiphys.spec.yaml.values import parse_documents


def prepare_inputs(
    task: Task, resource: ResourceTemplate, storage: Storage, scratch: Path
) -> tuple[Path | None, list[str]]:
    """The manifest's file, if there is one, and the flags with input artifacts' real paths."""
    inputs = list(task.template.inputs.artifacts)
    source = resource.manifest_from and resource.manifest_from.artifact
    if source and all(artifact.name != source.name for artifact in inputs):
        inputs.append(source)
    inputs = [structs.replace(each, path=each.path or f"/{each.name}") for each in inputs]
    root = {"/": str(scratch / "inputs")}
    template = structs.replace(task.template, inputs=Inputs(artifacts=inputs))
    staged = stage_inputs(template, storage, lambda artifact: map_path(artifact.path, root))
    places = {artifact.path: str(map_path(artifact.path, root)) for artifact in staged}

    manifest = None
    if source:
        manifest = next((Path(places[a.path]) for a in staged if a.name == source.name), None)
    elif resource.manifest.strip():
        manifest = scratch / "manifest.yaml"
        manifest.write_text(resource.manifest, encoding="utf-8")
    if resource.set_owner_reference:
        manifest = _owned(manifest, task, scratch / "owned.json")
    return manifest, [_relocated(flag, places) for flag in resource.flags]


def names_its_object(manifest: Path) -> bool:
    return any(isinstance(each, dict) and each.get("kind") for each in _documents(manifest))


def _relocated(flag: str, places: dict[str, str]) -> str:
    name, sign, value = flag.rpartition("=")
    if any(Path(value).is_relative_to(path) for path in places):
        return f"{name}{sign}{map_path(value, places)}"
    return flag


def _owned(manifest: Path | None, task: Task, destination: Path) -> Path:
    if not task.in_cluster:
        raise StepFailed(
            "setOwnerReference needs a workflow that is in the cluster: "
            "Kubernetes deletes an object whose owner it cannot find"
        )
    owner = {
        "apiVersion": API_VERSION,
        "kind": "Workflow",
        "name": task.workflow.name,
        "uid": task.workflow.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    documents = _documents(manifest) if manifest else []
    try:
        if not documents:
            raise TypeError
        for document in documents:
            for each in document["items"] if document.get("kind") == "List" else [document]:
                metadata = each["metadata"] = each.get("metadata") or {}
                metadata["ownerReferences"] = [*(metadata.get("ownerReferences") or []), owner]
    except (AttributeError, KeyError, TypeError):
        raise StepFailed("setOwnerReference needs a manifest of Kubernetes objects") from None
    destination.write_text("\n".join(map(json.dumps, documents)))
    return destination


def _documents(manifest: Path) -> list[Any]:
    try:
        source = Source("manifest", read_file(str(manifest)))
        return [document for document in parse_documents(source) if document is not None]
    except InvalidInput as error:
        raise StepFailed(f"the manifest is not valid YAML: {error}") from error

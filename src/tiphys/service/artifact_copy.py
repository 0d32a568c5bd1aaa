"""Copying a workflow's output artifacts to a folder, as `argo cp` lays them out."""

import posixpath
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from tiphys.base.errors import NotFound, PortError
from tiphys.operations.requests import Refused
from tiphys.service.backend import Backend
from tiphys.service.fetching import download, request_for
from tiphys.spec import locations
from tiphys.spec.names import template_of
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType


class Wanted(NamedTuple):
    """An empty field matches every artifact."""

    node_id: str
    template: str
    artifact: str


class NotCopied(NamedTuple):
    node_id: str
    artifact: str
    error: PortError


async def copy_artifacts(
    backend: Backend, workflow: Workflow, wanted: Wanted, folder: Path, layout: str
) -> AsyncIterator[Path | NotCopied]:
    """Gives each file once it is made. An artifact that fails does not stop the others."""
    if not (chosen := _choose(workflow, wanted)):
        raise NotFound(f"workflow {workflow.metadata.name} has no such artifacts")
    copied: dict[Path, tuple[str, str]] = {}  # With the key and the path that each came from.
    for node, artifact in chosen:
        place = _place(layout, workflow, node, artifact)
        key = locations.key_of(artifact)
        stored_as = posixpath.basename(key.rstrip("/"))
        request = request_for(workflow, node.id, artifact.name)
        try:
            for path in await backend.list_artifact(request) or [""]:
                target = _inside(folder, f"{place}/{stored_as}/{path}")
                # Such as a//b and a/b, or a loop's artifacts under a layout without {nodeId}.
                if (first := copied.setdefault(target, (key, path))) != (key, path):
                    one, other = (first[1], path) if first[0] == key else (first[0], key)
                    raise Refused(f"{one!r} and {other!r} would be copied to the same file")
                await download(backend, structs.replace(request, path=path), target)
                yield target
        except PortError as error:
            yield NotCopied(node.id, artifact.name, error)


def _choose(workflow: Workflow, wanted: Wanted) -> list[tuple[Node, Artifact]]:
    return [
        (node, artifact)
        for node in workflow.status.nodes.values()
        if node.outputs and node.type != NodeType.RETRY  # That only repeats its last attempt's.
        for artifact in node.outputs.artifacts
        if locations.key_of(artifact)
        and not artifact.deleted
        and wanted.node_id in ("", node.id)
        and wanted.template in ("", template_of(node))
        and wanted.artifact in ("", artifact.name)
    ]


def _place(layout: str, workflow: Workflow, node: Node, artifact: Artifact) -> str:
    values = {
        "{namespace}": workflow.metadata.namespace,
        "{workflowName}": workflow.metadata.name,
        "{nodeId}": node.id,
        "{templateName}": template_of(node),
        "{artifactName}": artifact.name,
    }
    return "".join(values.get(part, part) for part in re.split(r"(\{\w+\})", layout))


def _inside(folder: Path, relative: str) -> Path:
    """Names and keys come from the workflow, which must not choose where we write."""
    parts = [part for part in relative.split("/") if part]
    if ".." in parts or "\0" in relative:
        raise Refused(f"{relative!r} would be outside {folder}")
    return folder.joinpath(*parts)

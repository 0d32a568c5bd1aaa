"""`tiphys cp`."""

import posixpath
import re
from pathlib import Path

import click
from msgspec import structs

from tiphys.base.errors import NotFound, PortError
from tiphys.cli import errors
from tiphys.cli.arguments import complete_workflow
from tiphys.cli.backends import with_backend
from tiphys.cli.flags.tries import read_try, try_option
from tiphys.cli.render import text
from tiphys.operations.requests import Refused
from tiphys.service.backend import Backend
from tiphys.service.fetching import download, request_for
from tiphys.spec import locations
from tiphys.spec.names import template_of
from tiphys.spec.types.status import NodeType


@click.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--node-id", default="", help="Only this node's artifacts.")
@click.option("--template-name", default="", help="Only the artifacts of this template's nodes.")
@click.option("--artifact-name", default="", help="Only artifacts of this name.")
@click.option(
    "--path",
    "layout",
    default="{namespace}/{workflowName}/{nodeId}/outputs/{artifactName}",
    show_default=True,
    help="Where each goes in the folder. It may also use {templateName}.",
)
@try_option
@with_backend
async def cp(
    backend: Backend,
    name: str,
    folder: Path,
    node_id: str,
    template_name: str,
    artifact_name: str,
    layout: str,
    try_number: int | None,
) -> int:
    """Copy a workflow's output artifacts to a folder, as they are stored."""
    workflow = await read_try(backend, name, try_number)
    namespace, name = workflow.metadata.namespace, workflow.metadata.name
    chosen = [
        (node, artifact)
        for node in workflow.status.nodes.values()
        if node.outputs and node.type != NodeType.RETRY  # That only repeats its last attempt's.
        for artifact in node.outputs.artifacts
        if locations.key_of(artifact)
        and not artifact.deleted
        and node_id in ("", node.id)
        and template_name in ("", template_of(node))
        and artifact_name in ("", artifact.name)
    ]
    if not chosen:
        raise NotFound(f"workflow {name} has no such artifacts")
    status = errors.SUCCEEDED
    copied: dict[Path, tuple[str, str]] = {}  # With the key and the path that each came from.
    for node, artifact in chosen:
        values = {
            "{namespace}": namespace,
            "{workflowName}": name,
            "{nodeId}": node.id,
            "{templateName}": template_of(node),
            "{artifactName}": artifact.name,
        }
        place = "".join(values.get(part, part) for part in re.split(r"(\{\w+\})", layout))
        key = locations.key_of(artifact)
        stored_as = posixpath.basename(key.rstrip("/"))
        request = request_for(workflow, node.id, artifact.name)
        try:
            for path in await backend.list_artifact(request) or [""]:
                target = _inside(folder, f"{place}/{stored_as}/{path}")
                # Such as a//b and a/b, or a loop's artifacts under a --path without {nodeId}.
                if (first := copied.setdefault(target, (key, path))) != (key, path):
                    one, other = (first[1], path) if first[0] == key else (first[0], key)
                    raise Refused(f"{one!r} and {other!r} would be copied to the same file")
                await download(backend, structs.replace(request, path=path), target)
                click.echo(f'Created "{text.printable(str(target))}"')
        except PortError as error:
            errors.report(error, subject=f"{artifact.name} of {node.id}")
            status = errors.FAILED
    return status


def _inside(folder: Path, relative: str) -> Path:
    """Names and keys come from the workflow, which must not choose where we write."""
    parts = [part for part in relative.split("/") if part]
    if ".." in parts or "\0" in relative:
        raise Refused(f"{relative!r} would be outside {folder}")
    return folder.joinpath(*parts)

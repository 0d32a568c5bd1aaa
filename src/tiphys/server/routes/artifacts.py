"""Downloading artifacts. Their content is a step's, so a browser must not run it as our origin."""

import html
import posixpath
from collections.abc import AsyncGenerator
from urllib.parse import quote

from aiohttp import web

from tiphys.artifacts.content_type import content_type
from tiphys.base.errors import NotEnabled, NotFound
from tiphys.operations.requests import Refused
from tiphys.server.http.replies import chunked_reply, json_reply
from tiphys.server.http.routing import Call, Routes
from tiphys.server.http.zipping import zipped
from tiphys.service.artifacts import ArtifactReader, find_artifact, open_artifact
from tiphys.spec import locations
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node

routes = Routes()

# Without allow-scripts and allow-same-origin, a page can neither run nor read anything of ours.
_POLICY = (
    "sandbox; base-uri 'none'; default-src 'none'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'"
)
_FILES = "/artifact-files/{namespace}/{idDiscriminator}/{id}/{nodeId}/{artifactDiscriminator}"


def _add_download(path: str, verb: str, *, is_input: bool) -> None:
    @routes.add(
        "GET",
        f"{path}/{{nodeId}}/{{artifactName}}",
        operation=f"ArtifactService_{verb}",
        reply=bytes,
    )
    async def download(call: Call) -> web.StreamResponse:
        if uid := call.path.get("uid"):
            workflow = await call.backend.get_archived(uid)
        else:
            workflow = await call.backend.get_try(call.namespace, call.name)
        return await _send_file(call, *await _open(call, workflow, is_input, ""))


_add_download("/artifacts/{namespace}/{name}", "GetOutputArtifact", is_input=False)
_add_download("/input-artifacts/{namespace}/{name}", "GetInputArtifact", is_input=True)
_add_download("/artifacts-by-uid/{uid}", "GetOutputArtifactByUID", is_input=False)
_add_download("/input-artifacts-by-uid/{uid}", "GetInputArtifactByUID", is_input=True)


@routes.add(
    "GET", f"{_FILES}/{{artifactName}}", operation="ArtifactService_GetArtifactFile", reply=bytes
)
@routes.add("GET", f"{_FILES}/{{artifactName}}/{{path*}}")
async def browse(call: Call) -> web.StreamResponse:
    """A file, or what is in a folder: as a page, as every path (`list`) or as a zip (`zip`)."""
    path, section = call.path.get("path", ""), call.path["artifactDiscriminator"]
    if section not in ("inputs", "outputs"):
        raise Refused(f"{section!r} should be inputs or outputs")
    reader, key = await _open(call, await _workflow_of(call), section == "inputs", path)
    files = await reader.files()
    if call.flag("list"):
        return json_reply({"items": files})
    if not files:
        return await _send_file(call, reader, key)
    if call.flag("zip"):
        return await _send_folder(call, reader, files)
    # Relative, so that they hold behind any proxy.
    if not call.request.path.endswith("/"):
        raise web.HTTPTemporaryRedirect(f"./{quote(posixpath.basename(call.request.path))}/")
    if "index.html" in files:
        raise web.HTTPTemporaryRedirect("./index.html")
    names = dict.fromkeys("".join(file.partition("/")[:2]) for file in files)
    links = "".join(f'<li><a href="./{quote(n)}">{html.escape(n)}</a></li>\n' for n in names)
    page = f'<html><body><ul>\n<li><a href="..">..</a></li>\n{links}</ul></body></html>'
    return web.Response(text=page, content_type="text/html", headers=_headers(call))


async def _workflow_of(call: Call) -> Workflow:
    match call.path["idDiscriminator"]:
        case "workflows":
            return await call.backend.get_try(call.namespace, call.path["id"])
        case "archived-workflows":
            return await call.backend.get_archived(call.path["id"])
        case other:
            raise Refused(f"{other!r} should be workflows or archived-workflows")


async def _open(
    call: Call, workflow: Workflow, is_input: bool, path: str
) -> tuple[ArtifactReader, str]:
    if (node := workflow.status.nodes.get(call.path["nodeId"])) is None:
        raise NotFound(f"workflow {workflow.metadata.name} has no node {call.path['nodeId']}")
    artifact = find_artifact(node, call.path["artifactName"], is_input=is_input, path=path)
    reader = await open_for_caller(call, workflow, node, artifact)
    return reader, locations.key_of(artifact) or artifact.name


async def open_for_caller(
    call: Call, workflow: Workflow, node: Node, artifact: Artifact
) -> ArtifactReader:
    require_artifacts_served(call)
    folder = call.site.artifact_folder
    return await open_artifact(
        call.caller.store, call.site.given, workflow, node, artifact, folder, call.site.tries
    )


def require_artifacts_served(call: Call) -> None:
    if not call.settings.serves_artifacts:
        raise NotEnabled("this server serves no artifacts, since ARGO_ARTIFACT_SERVER is false")


async def _send_file(call: Call, reader: ArtifactReader, key: str) -> web.StreamResponse:
    return await _send(call, posixpath.basename(key.rstrip("/")), reader.chunks())


async def _send_folder(call: Call, reader: ArtifactReader, files: list[str]) -> web.StreamResponse:
    name = call.path["artifactName"]
    # All are opened first, so that a path which is refused gives a status and not half a file.
    readers = [(f"{name}/{file}", reader.inside(file)) for file in sorted(files)]
    return await _send(call, f"{name}.zip", zipped((path, r.chunks()) for path, r in readers))


async def _send(call: Call, name: str, chunks: AsyncGenerator[bytes, None]) -> web.StreamResponse:
    plain = "".join(c if c.isascii() and c.isprintable() and c not in '"\\' else "_" for c in name)
    disposition = f'filename="{plain}"'
    if plain != name:
        disposition = f"inline; {disposition}; filename*=UTF-8''{quote(name)}"
    headers = _headers(call) | {"Content-Type": _type_of(name), "Content-Disposition": disposition}
    return await chunked_reply(call.request, web.StreamResponse(headers=headers), chunks)


def _headers(call: Call) -> dict[str, str]:
    policy = call.settings.artifact_policy or _POLICY
    return {"Content-Security-Policy": policy, "X-Frame-Options": "SAMEORIGIN"}


def _type_of(name: str) -> str:
    kind = content_type(name)
    # As a script it would pass the `script-src 'self'` of our own pages.
    return "text/plain; charset=utf-8" if "script" in kind.replace("postscript", "") else kind

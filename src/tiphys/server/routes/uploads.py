"""Uploading a file for a template's artifact argument. `submitOptions.artifacts` then names it."""

import asyncio
import posixpath
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import BodyPartReader
from aiohttp.http import HttpProcessingError

from tiphys.base.errors import NotFound, TooLarge
from tiphys.engine.errors import SpecError
from tiphys.engine.workflow.joining import REPOSITORIES, read_repository, repository_key
from tiphys.operations.requests import Refused
from tiphys.server import limits
from tiphys.server.http.routing import Call, Routes
from tiphys.server.routes.artifacts import require_artifacts_served
from tiphys.service.artifacts import blocking, storage_for
from tiphys.spec import locations
from tiphys.spec.types.artifact import ArtifactLocation, ArtifactRepository, ArtifactRepositoryRef
from tiphys.spec.types.kinds import ClusterWorkflowTemplate, ConfigMap, WorkflowTemplate

routes = Routes()


@routes.add(
    "POST",
    "/upload-artifacts/{namespace}/{name}/{artifactName}",
    operation="ArtifactService_UploadInputArtifact",
    query=("clusterScope:boolean",),  # Ours: the name is that of a ClusterWorkflowTemplate.
    body=bytes,
)
async def upload(call: Call) -> Any:
    require_artifacts_served(call)
    namespace, name = call.namespace, call.path["artifactName"]
    await call.caller.require("create", "workflows", namespace)
    template: WorkflowTemplate | ClusterWorkflowTemplate
    if call.flag("clusterScope"):
        template = await call.backend.get(ClusterWorkflowTemplate, "", call.name)
    else:
        template = await call.backend.get(WorkflowTemplate, namespace, call.name)
    spec, kind = template.spec, type(template).__name__
    place: ArtifactLocation | None = {a.name: a for a in spec.arguments.artifacts}.get(name)
    if place is None:
        raise NotFound(f"{kind} {call.name} has no artifact {name} in its arguments")
    if not locations.is_complete(place):
        try:
            repository = await _repository(call, spec.artifact_repository_ref)
        except SpecError as error:
            raise Refused(str(error)) from None
        place = locations.repository_location(repository)
    with TemporaryDirectory(prefix="tiphys-upload-") as folder:
        file = Path(folder, "content")
        key = f"uploads/{namespace}/{uuid.uuid4()}/{await _receive(call, file)}"
        try:
            target = locations.with_key(place, key)
        except ValueError as error:
            raise Refused(f"the artifact {name} cannot take an upload: {error}") from None
        store, home = call.caller.store, call.site.artifact_folder
        storage = await storage_for(store, namespace, target, None, home)
        await blocking(lambda: storage.save(file, target))
    return {"name": name, "key": key}


async def _receive(call: Call, file: Path) -> str:
    """Write the form's `file`, and return its own name."""
    most, size = call.settings.upload_bytes, 0
    try:
        async with asyncio.timeout(limits.CLIENT_TIMEOUT_SECONDS) as deadline:
            parts = await call.request.multipart()
            part = await parts.next()
            while isinstance(part, BodyPartReader) and part.name != "file":
                part = await parts.next()
            if not isinstance(part, BodyPartReader):
                raise Refused("the form has no field `file`")
            with file.open("wb") as sink:
                while chunk := await part.read_chunk(limits.MIB):
                    if (size := size + len(chunk)) > most:
                        raise TooLarge(f"an upload may have at most {most} bytes")
                    await asyncio.to_thread(sink.write, chunk)
                    deadline.reschedule(
                        asyncio.get_running_loop().time() + limits.CLIENT_TIMEOUT_SECONDS
                    )
    except (AssertionError, KeyError, ValueError, HttpProcessingError, TimeoutError) as error:
        raise Refused(f"send a whole multipart form with the field `file`: {error}") from None
    name = posixpath.basename((part.filename or "").replace("\\", "/"))
    if (
        name in ("", ".", "..")
        or not name.isprintable()
        or "{{" in name
        or len(name.encode()) > 255
    ):
        raise Refused(f"{name!r} is not a valid name for a file")
    return name


async def _repository(call: Call, named: ArtifactRepositoryRef | None) -> ArtifactRepository | None:
    """The one that a run of the template will get."""
    name = (named and named.config_map) or REPOSITORIES
    for namespace in (call.namespace, call.site.namespace) if named else (call.namespace,):
        with suppress(NotFound):
            found = await call.site.store.get(ConfigMap, namespace, name)
            if (key := repository_key(found, named)) is not None:
                return read_repository(found, key)
    if named:
        raise Refused(f"failed to resolve artifact repository in the ConfigMap {name}")
    return (await call.site.config_in(call.namespace)).artifact_repository

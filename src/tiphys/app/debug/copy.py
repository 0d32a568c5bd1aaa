"""A step of a cluster, copied into a temporary home with what it reads, for `tiphys debug`."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing, suppress
from pathlib import Path

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import inside
from tiphys.base.errors import NotFound, PortError
from tiphys.local.home import artifact_folder
from tiphys.local.runner.kubelet.sources import wanted_by_artifacts, wanted_by_pod
from tiphys.local.runner.kubelet.volumes import kind_of
from tiphys.local.runner.runner import LocalRunner
from tiphys.local.store.store import SqliteStore
from tiphys.local.supervisor.removal import remove_tree
from tiphys.operations.requests import Refused
from tiphys.pods.build import build_pod_spec
from tiphys.ports.runner import Step
from tiphys.service.backend import ArtifactRequest, Backend
from tiphys.spec.config.settings import Config
from tiphys.spec.locations import driver_of, placed_at
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, S3Artifact
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Secret
from tiphys.spec.types.template import NO_OUTPUTS

_PORTABLE_VOLUMES = ("emptyDir", "ephemeral", "configMap", "secret", "downwardAPI", "projected")

Note = Callable[[str], None]


async def open_shell_in_copy(
    backend: Backend,
    step: Step,
    command: Sequence[str],
    note: Note,
    *,
    own_home: Path,
    takes_secrets: bool,
) -> int:
    """`note` tells the user of what cannot come along. `own_home` may hold stand-ins for it."""
    home = Path(tempfile.mkdtemp(prefix="tiphys-debug-"))
    try:
        step = await _with_local_inputs(
            backend, _with_local_volumes(step, note), artifact_folder(home)
        )
        with closing(SqliteStore(home)) as store:
            pod = build_pod_spec(step, Config())
            if any(kind_of(volume) == "hostPath" for volume in pod["volumes"]):
                raise Refused(
                    "its podSpecPatch mounts a hostPath, which here would be this machine's"
                )
            wanted = [*wanted_by_pod(pod), *wanted_by_artifacts(step.template.inputs)]
            for word, name in dict.fromkeys(wanted):
                kind = Secret if word == "secret" else ConfigMap
                found = await _stand_in(own_home, backend.namespace, kind, name)
                if found := found or await _from_cluster(backend, kind, name, takes_secrets, note):
                    metadata = ObjectMeta(name=name, namespace=step.workflow.namespace)
                    await store.create(structs.replace(found, metadata=metadata))
            return await LocalRunner(home, store).open_shell(step, command)
    finally:
        remove_tree(str(home))


async def _stand_in(
    home: Path, namespace: str, kind: type[Secret | ConfigMap], name: str
) -> Secret | ConfigMap | None:
    """One that the user has stored on this machine stands in for the cluster's."""
    with closing(SqliteStore(home)) as store:
        for each in dict.fromkeys((namespace, "default")):
            with suppress(NotFound):
                return await store.get(kind, each, name)
    return None


async def _from_cluster(
    backend: Backend, kind: type[Secret | ConfigMap], name: str, takes_secrets: bool, note: Note
) -> Secret | ConfigMap | None:
    advice = "Store a stand-in with `tiphys apply`."
    if kind is Secret and not takes_secrets:
        note(f"The Secret {name} stays in the cluster unless you add --secrets. {advice}")
        return None
    try:
        return await backend.get(kind, backend.namespace, name)
    except PortError as error:
        note(f"Cannot read the {kind.__name__} {name}: {error}. {advice}")
        return None


def _with_local_volumes(step: Step, note: Note) -> Step:
    """A cluster's disks cannot come along, and a host's path must not mean this machine's."""
    mounted = {volume["name"] for volume in build_pod_spec(step, Config())["volumes"]}

    def localised(volumes: list[KubeObject]) -> list[KubeObject]:
        foreign = [each for each in volumes if kind_of(each) not in _PORTABLE_VOLUMES]
        for each in foreign:
            if each.get("name") in mounted:
                note(f"The volume {each.get('name')} ({kind_of(each)}) is empty here.")
        return [{"name": v.get("name"), "emptyDir": {}} if v in foreign else v for v in volumes]

    return structs.replace(
        step,
        claims=[],
        template=structs.replace(step.template, volumes=localised(step.template.volumes)),
        settings=structs.replace(step.settings, volumes=localised(step.settings.volumes)),
    )


async def _with_local_inputs(backend: Backend, step: Step, folder: Path) -> Step:
    inputs = step.template.inputs
    artifacts = [
        await _download(backend, step, artifact, folder / str(index))
        for index, artifact in enumerate(inputs.artifacts)
    ]
    template = structs.replace(
        step.template,
        inputs=structs.replace(inputs, artifacts=artifacts),
        outputs=NO_OUTPUTS,
        archive_location=None,
    )
    return structs.replace(step, template=template)


async def _download(backend: Backend, step: Step, artifact: Artifact, to: Path) -> Artifact:
    if driver_of(artifact) in (None, "raw", "git") or not artifact.path:
        return artifact  # The runner stages these itself.
    request = ArtifactRequest(
        namespace=step.workflow.namespace,
        workflow=step.workflow.name,
        node_id=step.node_id,
        name=artifact.name,
        is_input=True,
    )
    try:
        for path in await backend.list_artifact(request) or [""]:
            file = inside(to, path) if path else to
            file.parent.mkdir(parents=True, exist_ok=True)
            stream = backend.read_artifact(structs.replace(request, path=path))
            with file.open("wb") as output:
                async with aclosing(stream) as chunks:
                    async for chunk in chunks:
                        output.write(chunk)
    except (PortError, ArtifactError) as error:
        if artifact.optional and isinstance(error, NotFound):
            return placed_at(artifact, ArtifactLocation())
        raise PortError(f"cannot copy the input artifact {artifact.name}: {error}") from error
    return placed_at(artifact, ArtifactLocation(s3=S3Artifact(key=to.name)))

"""The pod that a step would get, so that a step which could never start fails its test."""

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.base.errors import PortError
from tiphys.executor.errors import StepFailed
from tiphys.local.runner.kubelet.environment import variables_of
from tiphys.local.runner.kubelet.probes import probes_of
from tiphys.local.runner.kubelet.sources import (
    Kind,
    Sources,
    volume_sources,
    wanted_by_artifacts,
    wanted_by_pod,
)
from tiphys.pods.artifact_plugins import UnknownDriver
from tiphys.pods.build import INIT, WAIT, all_containers
from tiphys.pods.checks import check_pod_spec
from tiphys.pods.entrypoints import UnknownEntrypoint
from tiphys.pods.manifest import step_manifest
from tiphys.pods.own_containers import Installation
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import ArtifactDriver, Image
from tiphys.spec.locations import is_complete
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.base import KubeObject
from tiphys.testing._harness.session import Session

_INSTALLATION = Installation(image="tiphys")
_ANY_IMAGE = Image(entrypoint=["entrypoint"])  # Only a registry knows the real one.


class _GivenSources(Sources):
    """A ConfigMap or Secret that is not among the test's files may well be on the cluster."""

    def entries(self, kind: Kind, name: str, *, optional: bool = False) -> dict[str, bytes]:
        return super().entries(kind, name, optional=True)

    def value(self, kind: Kind, name: str, key: str, *, optional: bool = False) -> bytes | None:
        return super().value(kind, name, key, optional=optional or not self.entries(kind, name))


async def pod_spec_of(step: Step, session: Session) -> KubeObject:
    """Raises PortError if the pod cannot be built, or a kubelet could not start it."""
    pod = _manifest(step, session)
    spec: KubeObject = {"initContainers": [], "volumes": []} | pod["spec"]
    check_pod_spec(spec)
    sources = Sources() if session.strict else _GivenSources()
    template = step.template
    users = (template.inputs, template.outputs, template.http, template.data)
    wanted = [*wanted_by_pod(spec), *wanted_by_artifacts(*users)]
    await sources.read(session.store, step.workflow.namespace, wanted)
    for selector in secrets_of(*users) if session.strict else ():
        sources.secret(selector)
    for container in all_containers(spec):
        if container.get("name") not in (INIT, WAIT):
            probes_of(container, variables_of(container, step, spec, sources))
    for kind, source in volume_sources(spec):
        sources.files(kind, source)
    for artifact in template.inputs.artifacts:
        if (place := artifact.http or artifact.artifactory) and is_complete(artifact):
            _check_url(artifact.name, place.url)
    return spec


def _check_url(artifact: str, url: str) -> None:
    from tiphys.artifacts.web import check_request  # It loads an HTTP client.

    try:
        check_request(url, ())
    except ArtifactError as error:
        raise PortError(f"artifact {artifact} failed to load: {error}") from None


def fault_in_request(step: Step) -> str:
    """Why an `http` step would fail without asking its server. Empty if it would not."""
    if step.template.http is None:
        return ""
    from tiphys.executor.http import check_http  # It loads an HTTP client.

    try:
        check_http(step.template.http)
    except (StepFailed, ArtifactError) as error:
        return str(error)
    return ""


def _manifest(step: Step, session: Session) -> KubeObject:
    config, now = session.config, session.loop.clock()
    images: dict[str, Image] = {}
    while True:
        try:
            return step_manifest(step, config, _INSTALLATION, run=1, now=now, images=images).pod
        except UnknownEntrypoint as wanted:
            images[wanted.image] = _ANY_IMAGE
        except UnknownDriver as wanted:
            if session.strict:
                raise
            # The controller's ConfigMap on the cluster may well list it.
            drivers = [*config.artifact_drivers, ArtifactDriver(wanted.name, "plugin")]
            config = structs.replace(config, artifact_drivers=drivers)

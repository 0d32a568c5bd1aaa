"""The pod that a step would get, so that a step which could never start fails its test."""

from tiphys.local.runner.environment import variables_of
from tiphys.local.runner.probes import probes_of
from tiphys.local.runner.sources import Kind, Sources, volume_sources, wanted_by_pod
from tiphys.pods.build import INIT, WAIT, all_containers
from tiphys.pods.checks import check_pod_spec
from tiphys.pods.layout import UnknownEntrypoint
from tiphys.pods.manifest import step_manifest
from tiphys.pods.own_containers import Installation
from tiphys.ports.runner import Step
from tiphys.ports.store import Store
from tiphys.spec.config.settings import Config, Image
from tiphys.spec.types.base import KubeObject

_INSTALLATION = Installation(image="tiphys")
_ANY_IMAGE = Image(entrypoint=["entrypoint"])  # Only a registry knows the real one.


class _GivenSources(Sources):
    """A ConfigMap or Secret that is not among the test's files may well be on the cluster."""

    def entries(self, kind: Kind, name: str, *, optional: bool = False) -> dict[str, bytes]:
        return super().entries(kind, name, optional=True)

    def value(self, kind: Kind, name: str, key: str, *, optional: bool = False) -> bytes | None:
        return super().value(kind, name, key, optional=optional or not self.entries(kind, name))


async def pod_spec_of(step: Step, config: Config, store: Store, now: float) -> KubeObject:
    """Raises PortError if the pod cannot be built, or a kubelet could not start it."""
    spec: KubeObject = {"initContainers": [], "volumes": []} | _manifest(step, config, now)["spec"]
    check_pod_spec(spec)
    sources = _GivenSources()
    await sources.read(store, step.workflow.namespace, wanted_by_pod(spec))
    for container in all_containers(spec):
        if container.get("name") not in (INIT, WAIT):
            probes_of(container, variables_of(container, step, spec, sources))
    for kind, source in volume_sources(spec):
        sources.files(kind, source)
    return spec


def _manifest(step: Step, config: Config, now: float) -> KubeObject:
    images: dict[str, Image] = {}
    while True:
        try:
            return step_manifest(step, config, _INSTALLATION, run=1, now=now, images=images).pod
        except UnknownEntrypoint as wanted:
            images[wanted.image] = _ANY_IMAGE

"""What a controller is told when it starts. The rest is in its ConfigMap, and may change."""

from msgspec import Struct

from tiphys.base.kube_overrides import NO_OVERRIDES, KubeOverrides
from tiphys.controller.housekeeping.workers import Workers
from tiphys.kube.election.lease import Timing
from tiphys.kube.store.workflow_writer import Packing


class ControllerSettings(Struct, frozen=True, kw_only=True):
    configmap: str
    executor_image: str
    executor_image_pull_policy: str
    namespaced: bool
    managed_namespace: str
    instance_id: str
    executor_plugins: bool
    workflow_level_executor_plugins: bool
    qps: float
    burst: int
    health_port: int
    metrics_port: int | None
    namespace: str
    kubeconfig: str
    context: str
    identity: str
    election: Timing | None  # None if this is the only replica.
    packing: Packing
    progress_interval: str = ""
    workers: Workers = Workers()
    overrides: KubeOverrides = NO_OVERRIDES

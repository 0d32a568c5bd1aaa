"""The collections of the Kubernetes API that Tiphys uses, and their paths."""

from urllib.parse import quote

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.spec.types.base import API_VERSION


class Api(Struct, frozen=True):
    """One collection, such as pods."""

    version: str  # As in an object's `apiVersion`.
    plural: str
    namespaced: bool = True

    def path(self, namespace: str | None, name: str | None = None, subresource: str = "") -> str:
        """The path of an object, or of the collection: across namespaces if there is none."""
        parts = ["/apis" if "/" in self.version else "/api", self.version]
        if self.namespaced and (namespace or name is not None):
            parts += ["namespaces", _segment(namespace or "", "namespace")]
        parts.append(self.plural)
        if name is not None:
            parts.append(_segment(name, "name"))
        if subresource:
            parts.append(subresource)
        return "/".join(parts)


def _segment(text: str, what: str) -> str:
    # An empty name would address the whole collection, and the others some other path.
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise PortError(f"{text!r} is not a valid {what}")
    return quote(text, safe="")


CONFIG_MAPS = Api("v1", "configmaps")
EVENTS = Api("v1", "events")
NAMESPACES = Api("v1", "namespaces", namespaced=False)
PERSISTENT_VOLUME_CLAIMS = Api("v1", "persistentvolumeclaims")
PODS = Api("v1", "pods")
SECRETS = Api("v1", "secrets")
SERVICE_ACCOUNTS = Api("v1", "serviceaccounts")
SERVICES = Api("v1", "services")
DEPLOYMENTS = Api("apps/v1", "deployments")
LEASES = Api("coordination.k8s.io/v1", "leases")
POD_DISRUPTION_BUDGETS = Api("policy/v1", "poddisruptionbudgets")

WORKFLOWS = Api(API_VERSION, "workflows")
WORKFLOW_TEMPLATES = Api(API_VERSION, "workflowtemplates")
CLUSTER_WORKFLOW_TEMPLATES = Api(API_VERSION, "clusterworkflowtemplates", namespaced=False)
CRON_WORKFLOWS = Api(API_VERSION, "cronworkflows")
WORKFLOW_EVENT_BINDINGS = Api(API_VERSION, "workfloweventbindings")
WORKFLOW_TASK_RESULTS = Api(API_VERSION, "workflowtaskresults")
WORKFLOW_TASK_SETS = Api(API_VERSION, "workflowtasksets")

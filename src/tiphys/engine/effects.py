"""What the engine asks of the world, and what it is told in return."""

from typing import Any, TypeAlias

from msgspec import Struct, field

from tiphys.ports.listener import MetricSample
from tiphys.ports.locks import Claim, LockAnswer
from tiphys.ports.runner import Step, StepKey, StepReport
from tiphys.spec.types.base import Timestamp
from tiphys.spec.types.values import Outputs


class StartStep(Struct, frozen=True):
    step: Step


class AdoptStep(Struct, frozen=True):
    key: StepKey


class StopStep(Struct, frozen=True):
    key: StepKey
    force: bool = False


class ReleaseStep(Struct, frozen=True):
    key: StepKey
    discard: bool = False


class AcquireLocks(Struct, frozen=True):
    claim: Claim


class ReleaseLocks(Struct, frozen=True):
    holder: str


# These are carried out in order, and only once the state that caused them is stored.
Effect: TypeAlias = (
    StartStep | AdoptStep | StopStep | ReleaseStep | AcquireLocks | ReleaseLocks | MetricSample
)


class ReadConfigMap(Struct, frozen=True):
    """Answered with the ConfigMap, or None. No namespace means the controller's."""

    namespace: str | None
    name: str


class ReadTemplate(Struct, frozen=True):
    """Answered with the spec of a WorkflowTemplate or ClusterWorkflowTemplate, or None."""

    name: str
    cluster_scope: bool


class ReadEstimates(Struct, frozen=True):
    """Answered with the `Estimates` of the last success that had this label."""

    label: str
    value: str


class Estimates(Struct, frozen=True):
    """In seconds."""

    workflow: int = 0
    nodes: dict[str, int] = {}  # By the node's name, less the workflow's.


class CreateClaims(Struct, frozen=True):
    """Answered with an error only if some claim can never be made. Steps wait for the others."""


class ReadSigningKey(Struct, frozen=True):
    """Answered with bytes that only the controller knows, or None if it cannot keep any."""


class CacheEntry(Struct, rename="camel"):
    """Argo's form, so that a cache serves both."""

    node_id: str = field(default="", name="nodeID")
    outputs: Outputs | None = None
    creation_timestamp: Timestamp | None = None
    last_hit_timestamp: Timestamp | None = None


class ReadCache(Struct, frozen=True):
    """Answered with a CacheEntry, or None."""

    cache: str
    key: str


class WriteCache(Struct, frozen=True):
    """Answered with None. It is a lookup since a node succeeds only once its entry is written."""

    cache: str
    key: str
    entry: bytes


# These can be repeated without harm, so they wait for no save.
Lookup: TypeAlias = (
    ReadConfigMap
    | ReadTemplate
    | ReadEstimates
    | ReadSigningKey
    | ReadCache
    | WriteCache
    | CreateClaims
)


class Answer(Struct, frozen=True):
    lookup: Lookup
    value: Any = None
    error: str = ""


Observation: TypeAlias = StepReport | LockAnswer | Answer

"""The artifacts that are a workflow's to delete, those of steps that a retry removed included."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec
from msgspec import structs

from tiphys.operations.requests import Refused
from tiphys.operations.written import Written
from tiphys.ports.runner import StoredArtifact
from tiphys.spec import keys
from tiphys.spec.locations import key_of
from tiphys.spec.names import pod_name
from tiphys.spec.types.artifact import Artifact, ArtifactGC
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node, NodeType, is_cache_hit
from tiphys.spec.types.template import Template, with_inline
from tiphys.spec.types.workflow_spec import WorkflowSpec

ON_COMPLETION = "OnWorkflowCompletion"
ON_DELETION = "OnWorkflowDeletion"
STRATEGIES = (ON_COMPLETION, ON_DELETION)
_LONGEST_RECORD = 200 << 10  # All of an object's annotations may have 256 KiB.


def strategy_of(artifact: Artifact, spec: WorkflowSpec) -> str:
    settings = (artifact.artifact_gc, spec.artifact_gc)
    return next((each.strategy for each in settings if each and each.strategy), "")


def wants_finalizer(
    spec: WorkflowSpec, templates: Iterable[Template] | Mapping[str, Template]
) -> bool:
    """An output of the spec, or of one of the templates that it refers to, is to be collected."""
    referenced = templates.values() if isinstance(templates, Mapping) else templates
    return any(
        strategy_of(artifact, spec) in STRATEGIES
        for template in with_inline([*spec.templates, *referenced, spec.template_defaults])
        if template.outputs
        for artifact in template.outputs.artifacts
    )


def collected_artifacts(workflow: Workflow) -> list[StoredArtifact]:
    """Those that still exist and have a strategy, which each then names itself."""
    nodes = workflow.status.nodes.values()
    # A step that ran again may have written to the key of the one that it replaced.
    pods = (node for node in nodes if node.type == NodeType.POD and not is_cache_hit(node))
    current = {key_of(each) for node in pods if node.outputs for each in node.outputs.artifacts}
    discarded = (each for each in _read(workflow.metadata) if key_of(each.artifact) not in current)
    return [*_made_by(workflow, nodes), *discarded]


def note_discarded(workflow: Workflow, removed: Iterable[Node]) -> None:
    run = workflow.metadata.annotations.get(keys.BEGUN_RUN, "1")
    made = _made_by(workflow, removed)
    added = (structs.replace(each, node_id=f"{each.node_id} in run {run}") for each in made)
    by_key = {key_of(each.artifact): each for each in (*_read(workflow.metadata), *added)}
    _write(workflow.metadata, list(by_key.values()))


def forget_discarded(metadata: ObjectMeta, deleted: set[tuple[str, str]]) -> None:
    _write(metadata, [e for e in _read(metadata) if (e.node_id, e.artifact.name) not in deleted])


def _made_by(workflow: Workflow, nodes: Iterable[Node]) -> Iterator[StoredArtifact]:
    written = Written(workflow)
    for node in nodes:
        # A cache hit names the artifacts of the workflow that filled the cache.
        if node.type != NodeType.POD or is_cache_hit(node) or node.outputs is None:
            continue
        for artifact in node.outputs.artifacts:
            strategy = strategy_of(artifact, written.spec)
            # An optional output that was never written has no key.
            if strategy in STRATEGIES and not artifact.deleted and key_of(artifact):
                settings = structs.replace(artifact.artifact_gc or ArtifactGC(), strategy=strategy)
                settled = structs.replace(artifact, artifact_gc=settings)
                is_shared = _is_shared(workflow.metadata, node, artifact)
                yield StoredArtifact(node.id, settled, written.repository_of(node), is_shared)


def _is_shared(workflow: ObjectMeta, node: Node, artifact: Artifact) -> bool:
    """Nothing ties the key to this workflow. As in Argo, a final slash asks for all below it."""
    key = key_of(artifact)
    unique = {workflow.uid, pod_name(workflow, node)} - {workflow.name, ""}
    is_own = workflow.name in key.split("/") or any(each in key for each in unique)
    return not (is_own or key.endswith("/"))


def _read(metadata: ObjectMeta) -> list[StoredArtifact]:
    owner, _, packed = metadata.annotations.get(keys.DISCARDED_ARTIFACTS, "").rpartition(":")
    if owner != _heading(metadata):
        return []
    return msgspec.json.decode(zlib.decompress(base64.b64decode(packed)), type=list[StoredArtifact])


def _write(metadata: ObjectMeta, artifacts: list[StoredArtifact]) -> None:
    packed = base64.b64encode(zlib.compress(msgspec.json.encode(artifacts))).decode()
    if len(packed) > _LONGEST_RECORD:
        raise Refused(
            f"a retry would discard {len(artifacts):,} artifacts, which is more than artifact GC "
            "can keep track of. Use resubmit --memoized instead."
        )
    metadata.annotations.pop(keys.DISCARDED_ARTIFACTS, None)
    if artifacts:
        metadata.annotations[keys.DISCARDED_ARTIFACTS] = f"{_heading(metadata)}:{packed}"


def _heading(metadata: ObjectMeta) -> str:
    """The format and the owner. `argo resubmit` copies annotations, and a copy owns nothing."""
    return f"1:{metadata.uid}"

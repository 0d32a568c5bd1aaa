"""Resubmit: a new workflow like an old one, which may keep the old one's results."""

from msgspec import structs

from tiphys.engine.operations.requests import Refused, ResubmitOptions
from tiphys.engine.operations.retry import rewind, spec_for_rerun
from tiphys.engine.operations.submit import forget_runs
from tiphys.spec import keys
from tiphys.spec.base import ObjectMeta
from tiphys.spec.kinds import Workflow
from tiphys.spec.names import node_id
from tiphys.spec.object_names import generate_name
from tiphys.spec.status import UNSUCCESSFUL, Condition, Node, NodeType, Phase, WorkflowStatus
from tiphys.spec.times import to_timestamp

_CREATOR = keys.ARGO + "creator"
# What describes one run, and so is not passed on.
_LABELS_OF_A_RUN = (
    keys.PHASE,
    keys.COMPLETED,
    keys.ARCHIVING_STATUS,
    _CREATOR,
    f"{_CREATOR}-email",
    f"{_CREATOR}-preferred-username",
)


def resubmit(old: Workflow, now: float, options: ResubmitOptions) -> Workflow:
    """The workflow to create. The old one is left as it is."""
    source = old.metadata
    labels = {key: value for key, value in source.labels.items() if key not in _LABELS_OF_A_RUN}
    metadata = ObjectMeta(
        generate_name=source.generate_name or f"{source.name}-",
        namespace=source.namespace,
        labels=labels | {keys.RESUBMITTED_FROM: source.name},
        annotations=dict(source.annotations),
        owner_references=list(source.owner_references),
    )
    forget_runs(metadata)
    new = Workflow(metadata=metadata, spec=spec_for_rerun(old.spec, options.parameters))
    if options.priority is not None:
        new.spec = structs.replace(new.spec, priority=options.priority)
    if options.memoized:
        if old.status.phase not in UNSUCCESSFUL:
            raise Refused("workflow must be Failed/Error to resubmit in memoized mode")
        metadata.name = generate_name(metadata.generate_name)  # Its nodes are named after it.
        new.status = WorkflowStatus(
            nodes=_inherited_nodes(old, metadata.name, now),
            outputs=old.status.outputs,
            stored_templates=dict(old.status.stored_templates),
            conditions=[Condition("Completed", "False")],
        )
        rewind(new, now)
        _mark_as_reused(new, old)
    return new


def _inherited_nodes(old: Workflow, name: str, now: float) -> dict[str, Node]:
    old_name, old_nodes = old.metadata.name, old.status.nodes
    names = {key: name + node.name.removeprefix(old_name) for key, node in old_nodes.items()}
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for key, node_name in names.items():
        salted = node_name
        while node_id(name, salted) in taken:
            salted += "#"
        ids[key] = node_id(name, salted)
        taken.add(ids[key])

    def renamed(old_ids: list[str] | None) -> list[str] | None:
        return [ids[key] for key in old_ids or () if key in ids] or None

    return {
        ids[key]: structs.replace(
            node,
            id=ids[key],
            name=names[key],
            display_name=names[key] if node.display_name == node.name else node.display_name,
            boundary_id=ids.get(node.boundary_id, ""),
            children=renamed(node.children),
            outbound_nodes=renamed(node.outbound_nodes),
            started_at=to_timestamp(now),
            finished_at=node.finished_at and to_timestamp(now),
            resources_duration=None,
        )
        for key, node in old_nodes.items()
    }


def _mark_as_reused(new: Workflow, old: Workflow) -> None:
    """A pod that succeeded becomes a Skipped node that keeps its outputs."""
    old_ids = {node.name: key for key, node in old.status.nodes.items()}
    for node in new.status.nodes.values():
        if node.type == NodeType.POD and node.phase == Phase.SUCCEEDED:
            old_name = old.metadata.name + node.name.removeprefix(new.metadata.name)
            node.type, node.phase = NodeType.SKIPPED, Phase.SKIPPED
            node.message = f"original pod: {old_ids.get(old_name, '')}"

"""Resubmit: a new workflow like an old one, which may keep the old one's results."""

from msgspec import structs

from tiphys.operations.carry_on import CarriedOn, carry_on
from tiphys.operations.edit import edited, spec_for_rerun
from tiphys.operations.lost import Losses
from tiphys.operations.requests import KEEP, Refused, ResubmitOptions, RetryOptions
from tiphys.spec import keys
from tiphys.spec.causes import set_cause
from tiphys.spec.names import node_id
from tiphys.spec.object_names import generate_name
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType, Phase, WorkflowStatus


def resubmit(old: Workflow, options: ResubmitOptions) -> Workflow:
    """The workflow to admit. The old one is left as it is."""
    source = old.metadata
    labels = {key: value for key, value in source.labels.items() if key not in keys.CREATOR_LABELS}
    metadata = ObjectMeta(
        generate_name=source.generate_name or f"{source.name}-",
        namespace=source.namespace,
        labels=labels | {keys.RESUBMITTED_FROM: source.name},
        annotations=dict(source.annotations),
        owner_references=list(source.owner_references),
    )
    spec = spec_for_rerun(old.spec, options.parameters)
    if not options.memoized and not any(map(_has_run, old.status.nodes.values())):
        spec = structs.replace(spec, suspend=old.spec.suspend)  # It was written to begin so.
    if options.priority is not None:
        spec = structs.replace(spec, priority=options.priority)
    return Workflow(metadata=metadata, spec=spec)


def reuse_results(
    new: Workflow, old: Workflow, now: float, options: ResubmitOptions, losses: Losses | None = None
) -> CarriedOn:
    """Give a resubmission the results that a retry of the old workflow would keep."""
    if old.status.phase not in UNSUCCESSFUL:
        raise Refused("workflow must be Failed/Error to resubmit in memoized mode")
    after = edited(old, RetryOptions(parameters=options.parameters), None)
    claims = [each.get("name", "") for each in old.status.persistent_volume_claims]
    losses = (losses or Losses())._replace(claims=claims)  # It gets claims of its own.
    result = carry_on(old, after, now, (), options.affected_steps or KEEP, losses)
    metadata = new.metadata
    metadata.name = metadata.name or generate_name(metadata.generate_name)  # Nodes begin with it.
    new.status = WorkflowStatus(
        stored_templates=dict(old.status.stored_templates),
        artifact_repository_ref=old.status.artifact_repository_ref,
    )
    nodes = _renamed(result.nodes, old.metadata.name, metadata.name, now)
    result._replace(nodes=nodes).write_to(new)
    return result


def _has_run(node: Node) -> bool:
    return (
        bool(node.outputs) or node.phase == Phase.SUCCEEDED or node.started_at != node.finished_at
    )


def _renamed(old_nodes: dict[str, Node], old_name: str, name: str, now: float) -> dict[str, Node]:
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
            _as_reused(node),
            id=ids[key],
            name=names[key],
            display_name=names[key] if node.display_name == node.name else node.display_name,
            boundary_id=ids.get(node.boundary_id, ""),
            children=renamed(node.children),
            outbound_nodes=renamed(node.outbound_nodes),
            started_at=node.started_at and to_timestamp(now),
            finished_at=node.finished_at and to_timestamp(now),
            resources_duration=None,
            usage=None,
            cache_miss="",
            kept_from_try=0,
            worker="",
        )
        for key, node in old_nodes.items()
    }


def _as_reused(node: Node) -> Node:
    """It has no pod, so its type is Skipped as in Argo. Its phase stays what it was."""
    if node.type != NodeType.POD or node.phase != Phase.SUCCEEDED:
        return node
    reused = structs.replace(node, type=NodeType.SKIPPED)
    set_cause(reused, Cause(Reason.REUSED, f"original pod: {node.id}"))
    return reused

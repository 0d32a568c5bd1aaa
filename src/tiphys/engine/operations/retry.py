"""Retry: remove what failed and all that follows it, and reopen whatever contained those nodes."""

from collections.abc import Collection

from msgspec import structs

from tiphys.engine.operations.fields import NodeSelector
from tiphys.engine.operations.graph import Graph, is_hook
from tiphys.engine.operations.requests import Refused, RetryOptions
from tiphys.engine.operations.submit import with_parameters
from tiphys.spec import keys
from tiphys.spec.kinds import Workflow
from tiphys.spec.status import STEP_TYPES, UNSUCCESSFUL, Condition, Node, NodeType, Phase
from tiphys.spec.times import to_timestamp
from tiphys.spec.workflow_spec import WorkflowSpec

# A task that could not be expanded, or whose `when` is broken, is a Skipped node in Error.
_LEAVES = STEP_TYPES | {NodeType.SUSPEND, NodeType.SKIPPED}
_EXPANDED = (NodeType.STEP_GROUP, NodeType.TASK_GROUP)


def retry(workflow: Workflow, now: float, options: RetryOptions) -> list[Node]:
    """Make a finished workflow run again, in place. Returns the nodes that were removed."""
    status = workflow.status
    selects = options.restart_successful and options.node_field_selector
    if status.phase == Phase.SUCCEEDED and not selects:
        raise Refused(
            "To retry a succeeded workflow, set the options restartSuccessful and nodeFieldSelector"
        )
    if status.phase not in (*UNSUCCESSFUL, Phase.SUCCEEDED):
        raise Refused(f"Cannot retry a workflow in phase {status.phase or Phase.PENDING}")
    chosen: list[str] = []
    if selects:
        selector = NodeSelector(options.node_field_selector)
        chosen = [key for key, node in status.nodes.items() if selector.matches(node)]
        if not chosen:
            raise Refused(f"no node matches the selector {options.node_field_selector!r}")
    workflow.spec = spec_for_rerun(workflow.spec, options.parameters)
    if stored := status.stored_workflow_template_spec:
        status.stored_workflow_template_spec = spec_for_rerun(stored, options.parameters)
    removed = rewind(workflow, now, chosen, expand_again=bool(options.parameters))
    reopen(workflow, now)
    return removed


def spec_for_rerun(spec: WorkflowSpec, parameters: list[str]) -> WorkflowSpec:
    return structs.replace(
        with_parameters(spec, parameters),
        shutdown="",
        # Old clients terminate a workflow by setting this to 0.
        active_deadline_seconds=spec.active_deadline_seconds or None,
    )


def rewind(
    workflow: Workflow, now: float, chosen: Collection[str] = (), *, expand_again: bool = False
) -> list[Node]:
    """Remove the failed and the chosen nodes, their followers and the exit handler.

    With `expand_again` the groups around them are emptied, since their items may now differ.
    """
    nodes = workflow.status.nodes
    graph = Graph(nodes)
    exit_name = f"{workflow.metadata.name}.onExit"
    handler = {key for key, node in nodes.items() if node.name.startswith(exit_name)}
    failed = _open_failures(graph, chosen) - handler
    starts = {key for key in failed if nodes[key].type in _LEAVES}
    starts.update(_step_of(graph, key) for key in chosen)
    stalled: set[str] = set()
    if not starts:
        # No step failed: the workflow was stopped between two, or a template was at fault.
        stalled = {key for key, node in nodes.items() if node.phase in UNSUCCESSFUL} - handler
        stalled = {key for key in stalled - _superseded(graph) if _is_group(nodes[key])}
        omitted = (key for key, node in nodes.items() if node.phase == Phase.OMITTED)
        starts = {key for key in omitted if graph.holders.get(key) in stalled}
    doomed = graph.with_followers(starts)
    reopened = graph.with_holders(doomed | stalled) - doomed
    if expand_again:
        groups = (key for key in reopened if nodes[key].type in _EXPANDED)
        doomed |= graph.with_followers(child for key in groups for child in graph.children(key))
    removed = [nodes.pop(key) for key in list(nodes) if key in doomed or key in handler]
    for key, node in nodes.items():
        node.children = [child for child in node.children or () if child in nodes] or None
        node.outbound_nodes = [last for last in node.outbound_nodes or () if last in nodes] or None
        if key in reopened and _is_group(node):
            node.phase, node.message = Phase.RUNNING, ""
            node.started_at, node.finished_at = to_timestamp(now), None
    return removed


def _open_failures(graph: Graph, chosen: Collection[str]) -> set[str]:
    """The failures that the workflow did not get past: those that no success follows."""
    nodes = graph.nodes
    # That a step's own hook or one of its containers succeeded does not make up for its failure.
    uncounted = graph.with_contents(key for key, node in nodes.items() if is_hook(node))
    uncounted.update(chosen)
    passed = graph.leading_to(
        key
        for key, node in nodes.items()
        if node.phase == Phase.SUCCEEDED
        and node.type != NodeType.CONTAINER
        and key not in uncounted
    )

    def is_passed(key: str) -> bool:
        holder = graph.holders.get(key)
        if holder is None or nodes[holder].type != NodeType.RETRY:
            return key in passed
        # The attempts at a step stand or fall together.
        return holder in passed or (nodes[holder].phase == Phase.SUCCEEDED and holder not in chosen)

    failed = {key for key, node in nodes.items() if node.phase in UNSUCCESSFUL}
    return {key for key in failed - _superseded(graph) if not is_passed(key)}


def _superseded(graph: Graph) -> set[str]:
    """All that lies in an attempt at a Steps or DAG template which a later attempt replaced."""
    nodes = graph.nodes
    retries = (key for key, node in nodes.items() if node.type == NodeType.RETRY)
    earlier = (attempt for key in retries for attempt in graph.attempts(key)[:-1])
    return graph.with_contents(key for key in earlier if _is_group(nodes[key]))


def _is_group(node: Node) -> bool:
    return node.type not in _LEAVES and node.type != NodeType.CONTAINER


def _step_of(graph: Graph, key: str) -> str:
    """One container of a set cannot run again without its pod."""
    return graph.holders.get(key, key) if graph.nodes[key].type == NodeType.CONTAINER else key


def reopen(workflow: Workflow, now: float) -> None:
    metadata, status = workflow.metadata, workflow.status
    for label in (keys.COMPLETED, keys.PHASE, keys.ARCHIVING_STATUS):
        metadata.labels.pop(label, None)
    metadata.annotations.pop(keys.EXPIRES_AT, None)
    run = metadata.annotations.get(keys.RUN_NUMBER, "")
    metadata.annotations[keys.RUN_NUMBER] = str(int(run) + 1 if run.isdecimal() else 2)
    status.phase = status.message = ""
    status.started_at, status.finished_at = to_timestamp(now), None
    status.persistent_volume_claims = []
    if status.artifact_gc_status:  # The new run's artifacts have yet to be collected.
        status.artifact_gc_status.strategies_processed = {}
    others = [condition for condition in status.conditions if condition.type != "Completed"]
    status.conditions = [*others, Condition("Completed", "False")]

"""Retry: a finished workflow goes on in place, perhaps with other parameters or an edited spec."""

from collections.abc import Iterator

from msgspec import structs

from tiphys.engine.retry_record import retry_record
from tiphys.operations.carry_on import CarriedOn, carry_on
from tiphys.operations.collected import note_discarded
from tiphys.operations.edit import as_run, edited
from tiphys.operations.fields import NodeSelector
from tiphys.operations.lost import Losses
from tiphys.operations.requests import KEEP, REFUSE, Refused, RetryOptions
from tiphys.operations.written import find_nodes, is_attempt, path_of
from tiphys.spec import keys
from tiphys.spec.problems import did_you_mean
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node, NodeType, Phase
from tiphys.spec.types.workflow_spec import WorkflowSpec


def retry(
    workflow: Workflow,
    now: float,
    options: RetryOptions,
    defaults: WorkflowSpec | None = None,
    losses: Losses | None = None,
) -> CarriedOn:
    """Make a finished workflow run again, in place. If it raises Refused, discard the workflow.

    `defaults` are the controller's `workflowDefaults`, which an edited spec is joined with.
    """
    chosen = list(_chosen(workflow, options))
    after = edited(workflow, options, defaults)
    specs = [as_run(each, defaults) if options.is_edit else each for each in (workflow, after)]
    affected = options.affected_steps or (REFUSE if options.is_rerun else KEEP)
    result = carry_on(specs[0], specs[1], now, chosen, affected, losses or Losses())
    status = workflow.status
    note_discarded(workflow, result.discarded)
    workflow.spec = after.spec
    status.stored_workflow_template_spec = after.status.stored_workflow_template_spec
    status.stored_templates = after.status.stored_templates
    _mark_as_new_run(workflow, now)
    result.write_to(workflow)
    if options.templates:
        record = structs.replace(retry_record(workflow.metadata), has_edited_templates=True)
        record.write_to(workflow.metadata)
    return result


def _chosen(workflow: Workflow, options: RetryOptions) -> Iterator[Node]:
    phase = workflow.status.phase
    selects = options.restart_successful and options.node_field_selector
    if options.is_rerun and (options.restart_successful or options.node_field_selector):
        raise Refused("--from and --file take the place of --restart-successful and its selector")
    if phase not in COMPLETED:
        raise Refused(f"Cannot retry a workflow in phase {phase or Phase.PENDING}")
    if phase == Phase.SUCCEEDED and not (selects or options.from_nodes):
        raise Refused(
            "the workflow succeeded. Say with --from which step to run again."
            if options.is_rerun
            else "To retry a succeeded workflow, set the options restartSuccessful and "
            "nodeFieldSelector"
        )
    if selects:
        selector = NodeSelector(options.node_field_selector)
        if not (selected := list(filter(selector.matches, workflow.status.nodes.values()))):
            raise Refused(f"no node matches the selector {options.node_field_selector!r}")
        yield from selected
    for name in options.from_nodes:
        yield from find_nodes(workflow, name) or _no_such_step(workflow, name)


def _no_such_step(workflow: Workflow, name: str) -> list[Node]:
    nodes = workflow.status.nodes.values()
    steps = (node for node in nodes if node.type != NodeType.STEP_GROUP and not is_attempt(node))
    hint = did_you_mean(name, [path_of(workflow, node) for node in steps])
    raise Refused(f"no step named {name} has run in {workflow.metadata.name}. {hint}".strip())


def _mark_as_new_run(workflow: Workflow, now: float) -> None:
    metadata, status = workflow.metadata, workflow.status
    for label in (keys.COMPLETED, keys.PHASE, keys.ARCHIVING_STATUS):
        metadata.labels.pop(label, None)
    metadata.annotations.pop(keys.EXPIRES_AT, None)
    run = metadata.annotations.get(keys.RUN_NUMBER, "")
    metadata.annotations[keys.RUN_NUMBER] = str(int(run) + 1 if run.isdecimal() else 2)
    status.phase, status.message, status.cause = "", "", None
    status.started_at, status.finished_at = to_timestamp(now), None
    if status.artifact_gc_status:  # The new run's artifacts have yet to be collected.
        status.artifact_gc_status.strategies_processed = {}

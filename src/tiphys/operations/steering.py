"""Changes to a workflow that is under way. Each alters it in place, or raises `Refused`."""

from msgspec import structs

from tiphys.operations.fields import NodeSelector
from tiphys.operations.requests import NodeValues, Refused
from tiphys.spec.causes import other_cause, set_cause
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED, Node, NodeType, Phase
from tiphys.spec.types.values import Outputs, Parameter

_PHASES = (Phase.PENDING, Phase.RUNNING, *sorted(FINISHED))


def has_ended(workflow: Workflow) -> bool:
    return workflow.status.phase in COMPLETED


def awaits_resume(node: Node) -> bool:
    return node.type == NodeType.SUSPEND and node.phase == Phase.RUNNING


def is_suspended(workflow: Workflow) -> bool:
    return bool(workflow.spec.suspend) or any(map(awaits_resume, workflow.status.nodes.values()))


def suspend(workflow: Workflow) -> None:
    if has_ended(workflow):
        raise Refused("cannot suspend completed workflows")
    workflow.spec = structs.replace(workflow.spec, suspend=True)


def resume(workflow: Workflow, now: float, node_selector: str = "", user: str = "") -> None:
    waiting = list(filter(awaits_resume, workflow.status.nodes.values()))
    if node_selector:
        set_nodes(workflow, now, node_selector, NodeValues(phase=Phase.SUCCEEDED))
    else:
        if workflow.spec.suspend:
            workflow.spec = structs.replace(workflow.spec, suspend=None)
        for node in waiting:
            _supply_defaults(workflow, node)
            node.phase, node.finished_at = Phase.SUCCEEDED, to_timestamp(now)
    for node in waiting:
        if node.phase == Phase.SUCCEEDED:
            note_resumption(node, user)


def note_resumption(node: Node, user: str) -> None:
    """Record in a node's message who approved it, if that is known."""
    if user:
        set_cause(node, other_cause("; ".join(filter(None, (node.message, f"Resumed by: {user}")))))


def stop(workflow: Workflow, now: float, node_selector: str = "", message: str = "") -> None:
    """End the workflow after its exit handlers, or else fail only the selected Suspend nodes."""
    if node_selector:
        set_nodes(workflow, now, node_selector, NodeValues(phase=Phase.FAILED, message=message))
    else:
        _shut_down(workflow, "Stop")


def terminate(workflow: Workflow) -> None:
    _shut_down(workflow, "Terminate")


def set_nodes(workflow: Workflow, now: float, node_selector: str, values: NodeValues) -> None:
    if not node_selector:
        raise Refused(
            "'set' currently only targets suspend nodes, use a node field selector to target them"
        )
    if values.phase and values.phase not in _PHASES:
        raise Refused(f"{values.phase} is an invalid phase to set to. Use {', '.join(_PHASES)}.")
    if values == NodeValues():
        raise Refused("there is nothing to set: give a phase, a message or an output parameter")
    selector = NodeSelector(node_selector)
    nodes = [n for n in workflow.status.nodes.values() if awaits_resume(n) and selector.matches(n)]
    if not nodes:
        raise Refused(
            "currently, set only targets suspend nodes: "
            f"no suspend nodes matching nodeFieldSelector: {node_selector}"
        )
    for node in nodes:
        set_node(workflow, now, node, values)


def set_node(workflow: Workflow, now: float, node: Node, values: NodeValues) -> None:
    for name, value in values.output_parameters.items():
        _supply(workflow, node, name, value)
    if values.message:
        set_cause(node, other_cause(values.message))
    node.phase = values.phase or node.phase
    if node.phase == Phase.SUCCEEDED:
        # Argo leaves these without a value, and whatever reads one then fails.
        _supply_defaults(workflow, node, required=False)
    if node.phase in FINISHED:
        node.finished_at = to_timestamp(now)


def _shut_down(workflow: Workflow, strategy: str) -> None:
    if has_ended(workflow):
        raise Refused(
            f'cannot shutdown a completed workflow: workflow: "{workflow.metadata.name}", '
            f'namespace: "{workflow.metadata.namespace}"'
        )
    workflow.spec = structs.replace(workflow.spec, shutdown=strategy)


def _supply_defaults(workflow: Workflow, node: Node, *, required: bool = True) -> None:
    for parameter in node.outputs.parameters if node.outputs else ():
        source = parameter.value_from
        if source is None or source.supplied is None:
            continue
        if source.default is not None:
            _supply(workflow, node, parameter.name, source.default)
        elif required:
            raise Refused(
                f"raw output parameter '{parameter.name}' has not been set "
                "and does not have a default value"
            )


def _supply(workflow: Workflow, node: Node, name: str, value: str) -> None:
    if not (outputs := node.outputs):
        raise Refused(
            "cannot set output parameters because node is not expecting any raw parameters"
        )
    declared = next((parameter for parameter in outputs.parameters if parameter.name == name), None)
    if declared is None:
        raise Refused(f"node is not expecting output parameter '{name}'")
    if declared.value_from is None or declared.value_from.supplied is None:
        raise Refused(
            f"cannot set output parameter '{name}' because it does not use valueFrom.supplied "
            "or it was already set"
        )
    node.outputs = _with_parameter(outputs, structs.replace(declared, value=value, value_from=None))
    if declared.global_name:
        exported = Parameter(declared.global_name, value=value)
        workflow.status.outputs = _with_parameter(workflow.status.outputs or Outputs(), exported)


def _with_parameter(outputs: Outputs, parameter: Parameter) -> Outputs:
    by_name = {known.name: known for known in outputs.parameters} | {parameter.name: parameter}
    return structs.replace(outputs, parameters=list(by_name.values()))

"""From an event to the workflows that its bindings submit, stored before it is answered."""

import asyncio
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import AlreadyExists, Forbidden, PortError, Unavailable
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import compile_expression
from tiphys.expressions.values import to_json
from tiphys.operations.requests import Refused
from tiphys.operations.submit import from_template
from tiphys.server.sites.site import Caller, Site
from tiphys.service.backend import Backend, Query, list_all
from tiphys.spec import keys
from tiphys.spec.object_names import generate_name
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import EventSubmit, Workflow, WorkflowEventBinding
from tiphys.spec.types.values import Arguments, Parameter

_BINDING_LABEL = keys.ARGO + "workflow-event-binding"
_SELECTOR = "workflow template expression"  # Argo's words for `event.selector`.
_PAUSES = (0.1, 0.3, 1)  # Between tries. GitHub waits ten seconds for an answer.


class BindingFailed(PortError):
    """The fault is the binding's owner's to mend, and not that of the event's sender."""

    code = ErrorCode.BINDING_FAILED


async def dispatch(site: Site, caller: Caller, namespace: str, event: Mapping[str, Any]) -> None:
    """One binding's failure does not hold back the others, but it is raised in the end."""
    backend = caller.backend
    bindings = [
        b async for b in list_all(backend, WorkflowEventBinding, Query(namespace=namespace))
    ]
    faults: list[tuple[Exception, str]] = []
    for binding in bindings:
        try:
            if _selects(binding, event) and (submit := binding.spec.submit):
                await _store(backend, _workflow_for(binding.metadata, submit, event))
        except (PortError, InvalidInput) as error:
            faults.append((error, f"{binding.metadata.name}: {error}"))
            reason = "WorkflowEventBindingError"
            await site.warn_about(binding, reason, f"failed to dispatch event: {error}")
    if faults:
        message = "failed to dispatch event: " + "; ".join(text for _, text in faults)
        if any(isinstance(error, Unavailable) for error, _ in faults):
            raise Unavailable(message)
        first = faults[0][0]
        raise type(first)(message) if isinstance(first, Forbidden) else BindingFailed(message)


def _selects(binding: WorkflowEventBinding, event: Mapping[str, Any]) -> bool:
    selector = binding.spec.event.selector if binding.spec.event else ""
    if not isinstance(chosen := _evaluate(selector, event, _SELECTOR), bool):
        raise Refused(f"event.selector must give true or false, not {to_json(chosen)[:100]}")
    return chosen


def _workflow_for(binding: ObjectMeta, submit: EventSubmit, event: Mapping[str, Any]) -> Workflow:
    def text(expression: str, what: str) -> str:
        if not isinstance(value := _evaluate(expression, event, what), str):
            raise Refused(f"{what} must evaluate to a string, not {to_json(value)[:100]}")
        return value

    if (reference := submit.workflow_template_ref) is None:
        raise Refused("submit.workflowTemplateRef is missing")
    workflow = from_template(reference.name, cluster_scope=reference.cluster_scope)
    metadata, wanted = workflow.metadata, submit.metadata or ObjectMeta()
    metadata.namespace = binding.namespace
    if wanted.generate_name:
        metadata.generate_name = text(wanted.generate_name, "metadata.generateName")
    metadata.name = wanted.name and text(wanted.name, "metadata.name")
    metadata.labels |= {key: text(each, f"label {key}") for key, each in wanted.labels.items()}
    metadata.labels[_BINDING_LABEL] = binding.name
    for key, each in wanted.annotations.items():
        metadata.annotations[key] = text(each, f"annotation {key}")
    parameters = [_filled(parameter, event) for parameter in submit.arguments.parameters]
    arguments = Arguments(parameters=parameters, artifacts=submit.arguments.artifacts)
    workflow.spec = structs.replace(workflow.spec, arguments=arguments)
    return workflow


def _filled(parameter: Parameter, event: Mapping[str, Any]) -> Parameter:
    if not (parameter.value_from and parameter.value_from.event):
        return parameter
    value = _evaluate(parameter.value_from.event, event, f"parameter {parameter.name}")
    return Parameter(parameter.name, value=value if isinstance(value, str) else to_json(value))


def _evaluate(expression: str, event: Mapping[str, Any], what: str) -> Any:
    try:
        return compile_expression(expression).evaluate(event)
    except ExpressionError as error:
        raise Refused(f"failed to evaluate {what}: {error}") from None


async def _store(backend: Backend, workflow: Workflow) -> None:
    """The name is fixed first, so that a create whose answer was lost is not made twice."""
    metadata = workflow.metadata
    is_generated = not metadata.name
    metadata.name = metadata.name or generate_name(metadata.generate_name)
    may_have_landed = False
    for pause in (*_PAUSES, None):
        try:
            await backend.create(workflow)
            return
        except AlreadyExists:
            if may_have_landed:
                return
            if not is_generated or pause is None:
                raise
            metadata.name = generate_name(metadata.generate_name)
        except Unavailable:
            if pause is None:
                raise
            may_have_landed = True
            await asyncio.sleep(pause)

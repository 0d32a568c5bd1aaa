"""A finished pod's outputs, from the envelope of the container that reports for it."""

import hashlib

from msgspec import Struct, structs

from tiphys.pods.build import MAIN
from tiphys.pods.envelope import Envelope, unseal
from tiphys.pods.observed import Pod, TaskResult
from tiphys.pods.record import Record
from tiphys.ports.task import Outcome
from tiphys.spec import keys
from tiphys.spec.types.values import Outputs, Parameter

_CUT = (
    "the termination message that holds the step's outputs is cut short or missing. The kubelet "
    "shares 12 KiB among a pod's containers, injected ones too"
)
_LOST = "the WorkflowTaskResult that holds the step's outputs is missing or was changed"


class Gathered(Struct, frozen=True):
    outputs: Outputs
    error: str = ""
    outcome: Outcome | None = None  # The executor's.
    oversized_result: int = 0
    why_no_result: str = ""
    progress: str = ""


def task_result_name(pod: Pod, record: Record) -> str:
    """That of the WorkflowTaskResult which holds the outputs. Empty if the pod holds them."""
    if record.by_argo:
        return pod.metadata.annotations.get(keys.NODE_ID, "")
    envelope = _envelope(pod, record)
    return pod.metadata.uid if envelope is not None and envelope.stored else ""


def gather(pod: Pod, record: Record, stored: TaskResult | None = None) -> Gathered:
    """`stored` is that WorkflowTaskResult, unless it is gone. The exit code is not among these."""
    if record.by_argo:
        return _gather_argos(pod, record, stored)
    envelope = _envelope(pod, record)
    error = ""
    if envelope is not None and envelope.stored:
        sealed = stored.message if stored else ""
        is_same = hashlib.sha256(sealed.encode()).hexdigest() == envelope.stored
        envelope, error = unseal(sealed) if is_same else None, _LOST
    if envelope is None:
        from_files = any(each.value_from and each.value_from.path for each in record.parameters)
        is_needed = from_files or record.result or record.helper or record.executor
        return Gathered(Outputs(parameters=record.parameters), (error or _CUT) if is_needed else "")

    # Only our own containers may speak for the executor.
    outcome = envelope.outcome if record.helper or record.executor else None
    of_executor = outcome.outputs if outcome and outcome.outputs else Outputs()
    if record.executor:
        if envelope.result is not None:  # The launcher takes it out of the outcome.
            of_executor = structs.replace(of_executor, result=envelope.result)
        oversized = envelope.oversized_result or (outcome.oversized_result if outcome else 0)
        return Gathered(of_executor, envelope.error, outcome, oversized, envelope.why_no_result)
    outputs = Outputs(
        parameters=_parameters(record.parameters, envelope.parameters),
        artifacts=of_executor.artifacts,
        result=envelope.result if record.result else None,
    )
    errors = (envelope.error, outcome.message if outcome and outcome.phase != "Succeeded" else "")
    error = "; ".join(filter(None, errors))
    return Gathered(outputs, error, outcome, envelope.oversized_result, envelope.why_no_result)


def _gather_argos(pod: Pod, record: Record, stored: TaskResult | None) -> Gathered:
    if stored is not None:
        return Gathered(stored.outputs or Outputs(), progress=stored.progress)
    end = pod.state_of(record.helper_name).terminated
    return Gathered(Outputs(), _LOST if end and not end.exit_code else "")


def reporter(record: Record) -> str:
    if record.helper:
        return record.helper_name
    return MAIN if MAIN in record.mains else record.mains[0]


def _envelope(pod: Pod, record: Record) -> Envelope | None:
    end = pod.state_of(reporter(record)).terminated if record.launched else None
    return unseal(end.message) if end else None


def _parameters(declared: list[Parameter], values: dict[str, str]) -> list[Parameter]:
    parameters = list(declared)
    for index, parameter in enumerate(declared):
        source = parameter.value_from
        if source is None or not source.path:
            continue
        if parameter.name in values:
            value = values[parameter.name]
        elif source.default is not None:
            value = source.default.removesuffix("\n")
        else:
            break  # Argo gives the later ones no value either.
        parameters[index] = structs.replace(parameter, value=value)
    return parameters

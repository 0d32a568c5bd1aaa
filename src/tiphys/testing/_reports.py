"""The report that a runner would give on a step that behaved as scripted, in a runner's words."""

from collections.abc import Collection, Iterable

from msgspec import structs

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.pods.needs import is_agent_work, runs_executor
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.locations import is_located, placed_at
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, RawArtifact, S3Artifact
from tiphys.spec.types.status import Phase
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs, Parameter
from tiphys.testing._behaviors import Error, Evict, Fail, Succeed
from tiphys.testing._errors import faulty
from tiphys.testing._values import to_text

_EVICTED = "The node was low on resource: memory."
_PAST_DEADLINE = "Pod was active on the node longer than the specified deadline"


def scripted_report(step: Step, name: str, behavior: Succeed | Fail | Error | Evict) -> StepReport:
    """`name` is the one under which the test scripts it."""
    if isinstance(behavior, Error):
        return StepReport(node_id=step.node_id, phase=Phase.ERROR, message=behavior.message)
    if isinstance(behavior, Evict):
        return _killed(step.node_id, _EVICTED, 137)
    code = behavior.exit_code if isinstance(behavior, Fail) else 0
    has_container = not is_agent_work(step.template)
    message = behavior.message if isinstance(behavior, Fail) else ""
    if code and has_container:
        message = f"main: Error (exit code {code})" + (message and f": {message}")
    outputs = _outputs(step, name, behavior)
    return StepReport(
        node_id=step.node_id,
        phase=Phase.FAILED if code else Phase.SUCCEEDED,
        message=message,
        outputs=structs.replace(outputs, exit_code=str(code)) if has_container else outputs,
    )


def as_asked_for(step: Step, report: StepReport) -> StepReport:
    """A runner reports the result of a container only if the engine has asked for it."""
    if step.captures_result or runs_executor(step.template):
        return report
    outputs = report.outputs and structs.replace(report.outputs, result=None)
    return structs.replace(report, outputs=outputs, oversized_result=0)


def stopped(node_id: str) -> StepReport:
    return _killed(node_id, "main: Error (exit code 143)")


def past_deadline(node_id: str) -> StepReport:
    return _killed(node_id, _PAST_DEADLINE)


def _killed(node_id: str, message: str, code: int = 143) -> StepReport:
    outputs = Outputs(exit_code=str(code))
    return StepReport(node_id=node_id, phase=Phase.FAILED, message=message, outputs=outputs)


def unscripted_outputs(step: Step, behavior: Succeed) -> list[str]:
    """Those that are left empty. Whatever reads one will not do what it does in production."""
    missing = [
        f"outputs.parameters.{each.name}"
        for each in step.template.outputs.parameters
        if each.name not in behavior.outputs and each.value_from and each.value_from.default is None
    ]
    is_silent = step.captures_result and behavior.result is None
    return ["outputs.result", *missing] if is_silent else missing


def filled(value: object, inputs: Iterable[Parameter], name: str) -> str:
    """A scripted value may be made from the step's inputs, with tags."""
    text = to_text(value)
    if "{{" not in text:
        return text
    scope = Scope({f"inputs.parameters.{each.name}": each.value or "" for each in inputs})
    try:
        return expand(text, scope, lambda tag: tag.startswith("inputs."))
    except ExpressionError as error:
        raise faulty(f"step '{name}': {error}", "steps", name) from None


def refuse_undeclared(
    name: str, what: str, given: Iterable[str], declared: Collection[str]
) -> None:
    for output in given:
        if output not in declared:
            hint = did_you_mean(str(output), declared)
            raise faulty(f"step '{name}' has no output {what} '{output}'. {hint}", "steps", name)


def _outputs(step: Step, name: str, behavior: Succeed | Fail) -> Outputs:
    template, inputs = step.template, step.template.inputs.parameters
    declared = {each.name: each for each in template.outputs.parameters}
    if template.plugin is not None:  # A plugin declares none.
        declared |= {key: Parameter(key) for key in behavior.outputs if key not in declared}
    refuse_undeclared(name, "parameter", behavior.outputs, declared)
    refuse_undeclared(name, "artifact", behavior.artifacts, _artifact_names(template))
    has_failed = isinstance(behavior, Fail)  # Then it has written only what the test says.
    parameters = []
    for key, parameter in declared.items():
        value = parameter.value_from.default if parameter.value_from else parameter.value
        if key in behavior.outputs:
            value = filled(behavior.outputs[key], inputs, name)
        parameters.append(structs.replace(parameter, value=value if has_failed else value or ""))
    artifacts = []
    for artifact in template.outputs.artifacts:
        if artifact.name in behavior.artifacts:
            text = filled(behavior.artifacts[artifact.name], inputs, name)
            raw = placed_at(artifact, ArtifactLocation(raw=RawArtifact(text)))
            artifacts.append(structs.replace(raw, archive=None))
        elif not has_failed:
            artifacts.append(_placeholder(step, artifact))
    result = None if behavior.result is None else filled(behavior.result, inputs, name)
    if result is None and (step.captures_result or template.http is not None):
        result = ""
    return Outputs(parameters, artifacts, result)


def _artifact_names(template: Template) -> list[str]:
    return [artifact.name for artifact in template.outputs.artifacts]


def _placeholder(step: Step, artifact: Artifact) -> Artifact:
    key = f"unscripted/{step.name}/{artifact.name}"
    return artifact if is_located(artifact) else structs.replace(artifact, s3=S3Artifact(key=key))

"""The report that a runner would give on a step that behaved as scripted, in a runner's words."""

import os
from collections.abc import Collection, Iterable

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import expand
from tiphys.pods import verdict
from tiphys.pods.build import INIT, MAIN
from tiphys.pods.needs import is_agent_work, runs_executor
from tiphys.pods.verdict import Exit, Role, Verdict
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.causes import other_cause
from tiphys.spec.locations import is_located
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.artifact import Artifact, S3Artifact
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Phase
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs, Parameter
from tiphys.testing._artifacts import UNSCRIPTED, Artifacts
from tiphys.testing._behaviors import Error, Evict, Fail, Scripted, Succeed
from tiphys.testing._errors import faulty
from tiphys.testing._values import to_text

_EVICTED = Verdict(Phase.FAILED, Cause(Reason.EVICTED, "The node was low on resource: memory."))


def scripted_report(
    step: Step, pod: KubeObject, name: str, behavior: Scripted, store: Artifacts
) -> StepReport:
    """`pod` is the spec of its pod, and `name` is the one under which the test scripts it."""
    if isinstance(behavior, Error):  # The test gives a runner's message, and no cause.
        return StepReport(node_id=step.node_id, phase=Phase.ERROR, message=behavior.message)
    if isinstance(behavior, Evict):
        return _killed(step.node_id, _EVICTED, verdict.KILLED)
    ended = Exit(MAIN, "main", 0)
    if isinstance(behavior, Fail):
        role = _role_of(behavior.container, step, pod, name)
        ended = Exit(behavior.container or MAIN, role, behavior.exit_code, behavior.message)
    judged = verdict.verdict_of([ended])
    if ended.role == "init":
        return judged.report(step.node_id)
    code = ended.code if ended.role == "main" else 0
    outputs = _outputs(step, name, behavior, store, has_failed=bool(code))
    if is_agent_work(step.template):  # It has no container of the user's.
        judged = Verdict(judged.phase, other_cause(ended.message))
        return judged.report(step.node_id, outputs=outputs)
    return judged.report(step.node_id, outputs=structs.replace(outputs, exit_code=str(code)))


def _role_of(container: str, step: Step, pod: KubeObject, name: str) -> Role:
    if not container:
        return "main"
    roles: dict[str, Role] = {each.get("name", ""): "sidecar" for each in step.template.sidecars}
    for each in pod["initContainers"]:
        if each["name"] != INIT:
            roles[each["name"]] = "restartable" if each.get("restartPolicy") == "Always" else "init"
    if container not in roles:
        problem = f"step '{name}' has no init container or sidecar '{container}'"
        raise faulty(f"{problem}. {did_you_mean(str(container), roles)}", "steps", name)
    return roles[container]


def as_asked_for(step: Step, report: StepReport) -> StepReport:
    """A runner reports the result of a container only if the engine has asked for it."""
    if step.captures_result or runs_executor(step.template):
        return report
    outputs = report.outputs and structs.replace(report.outputs, result=None)
    return structs.replace(report, outputs=outputs, oversized_result=0)


def stopped(node_id: str) -> StepReport:
    return _killed(node_id, verdict.verdict_of([Exit(MAIN, "main", verdict.TERMINATED)]))


def past_deadline(node_id: str) -> StepReport:
    return _killed(node_id, verdict.PAST_DEADLINE)


def _killed(node_id: str, ended: Verdict, code: int = verdict.TERMINATED) -> StepReport:
    return ended.report(node_id, outputs=Outputs(exit_code=str(code)))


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


def _outputs(
    step: Step, name: str, behavior: Succeed | Fail, store: Artifacts, *, has_failed: bool
) -> Outputs:
    """A command that has failed has written only what the test says."""
    template, inputs = step.template, step.template.inputs.parameters
    declared = {each.name: each for each in template.outputs.parameters}
    if template.plugin is not None:  # A plugin declares none.
        declared |= {key: Parameter(key) for key in behavior.outputs if key not in declared}
    refuse_undeclared(name, "parameter", behavior.outputs, declared)
    refuse_undeclared(name, "artifact", behavior.artifacts, _artifact_names(template))
    parameters = []
    for key, parameter in declared.items():
        value = parameter.value_from.default if parameter.value_from else parameter.value
        if key in behavior.outputs:
            value = filled(behavior.outputs[key], inputs, name)
        parameters.append(structs.replace(parameter, value=value if has_failed else value or ""))
    artifacts = []
    for artifact in template.outputs.artifacts:
        if artifact.name in behavior.artifacts:
            content = behavior.artifacts[artifact.name]
            if not isinstance(content, bytes | os.PathLike):
                content = filled(content, inputs, name)
            try:
                artifacts.append(store.write(artifact, content))
            except ArtifactError as error:
                raise faulty(f"step '{name}': {error}", "steps", name) from None
        elif not has_failed:
            artifacts.append(_placeholder(step, artifact))
    result = None if behavior.result is None else filled(behavior.result, inputs, name)
    if result is None and (step.captures_result or template.http is not None):
        result = ""
    return Outputs(parameters, artifacts, result)


def _artifact_names(template: Template) -> list[str]:
    return [artifact.name for artifact in template.outputs.artifacts]


def _placeholder(step: Step, artifact: Artifact) -> Artifact:
    key = f"{UNSCRIPTED}{step.name}/{artifact.name}"
    return artifact if is_located(artifact) else structs.replace(artifact, s3=S3Artifact(key=key))

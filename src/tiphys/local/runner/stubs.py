"""A step that does not run, because the project gives its outputs."""

from pathlib import Path

from msgspec import structs

from tiphys.artifacts.storage import Storage
from tiphys.executor.collecting import collect_outputs
from tiphys.expressions.tags import substitute
from tiphys.local.runner.files.logs import write_note
from tiphys.local.runner.kubelet.downward import STEP_IP
from tiphys.local.runner.reports import success_without_run
from tiphys.pods import verdict
from tiphys.ports.runner import Step, StepReport
from tiphys.spec.project.matching import outputs_left_out, stubbed_value
from tiphys.spec.project.types import FILE_NAME, Stub
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Phase
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Outputs

_STUBBED = Cause(Reason.STUBBED, f"Stubbed by {FILE_NAME}")


def stub_report(step: Step, stub: Stub, storage: Storage, folder: str, log: str) -> StepReport:
    """Blocks. A daemon's report says that it is ready."""
    write_note(log, f"{_STUBBED.message}, so nothing ran.")
    template = step.template
    if template.daemon:
        running = verdict.Verdict(Phase.RUNNING, _STUBBED)
        return running.report(step.node_id, ready=True, pod_ip=STEP_IP)
    lacking = outputs_left_out(template, stub)
    if names := [*lacking.parameters, *lacking.artifacts]:
        return _errored(step, f"its stub in {FILE_NAME} gives no output {', '.join(names)}")
    (empty := Path(folder, "empty")).touch()
    given = [each for each in template.outputs.artifacts if each.name in stub.artifacts]
    given = [structs.replace(each, path=each.path or f"/{each.name}") for each in given]
    files = {Path(each.path): Path(stub.artifacts[each.name] or empty) for each in given}
    collected = collect_outputs(
        Template(outputs=Outputs(artifacts=given), archive_location=template.archive_location),
        storage,
        lambda path: files[Path(path)].resolve(),
        scratch=Path(folder),
    )
    if collected.error:
        return _errored(step, f"its stub in {FILE_NAME}: {collected.error}")
    inputs = {f"inputs.parameters.{p.name}": p.value or "" for p in template.inputs.parameters}
    outputs = Outputs(
        parameters=[
            structs.replace(each, value=substitute(stubbed_value(each, stub) or "", inputs))
            for each in template.outputs.parameters
        ],
        artifacts=collected.outputs.artifacts,
        result=substitute(stub.result, inputs) if step.captures_result or stub.result else None,
        exit_code="0",
    )
    return success_without_run(step, _STUBBED, outputs)


def _errored(step: Step, message: str) -> StepReport:
    return verdict.errored(message).report(step.node_id)

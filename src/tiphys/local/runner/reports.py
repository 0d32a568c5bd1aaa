"""What a step's recorded state means, in Argo's phases and words."""

import os
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.runner.context import RunnerContext
from tiphys.local.runner.files.journal import OUTCOME_FILE, Record
from tiphys.local.runner.files.logs import write_plain_log
from tiphys.local.runner.kubelet.downward import HOST_NAME, STEP_IP
from tiphys.local.runner.kubelet.sources import Sources, wanted_by_artifacts
from tiphys.local.runner.preparing.preparation import (
    STDOUT_FILE,
    TERMINATION_FILE,
    open_storage,
    output_paths,
)
from tiphys.local.supervisor.jobs import State
from tiphys.pods import verdict
from tiphys.pods.build import MAIN, main_names
from tiphys.pods.needs import archives_logs
from tiphys.pods.verdict import Exit, Verdict
from tiphys.ports.runner import ContainerReport, Step, StepReport
from tiphys.spec.causes import other_cause
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.cause import Cause
from tiphys.spec.types.status import Phase, Usage
from tiphys.spec.types.values import Outputs

if TYPE_CHECKING:
    from tiphys.ports.task import Outcome

STOPPED_EARLY = Verdict(Phase.FAILED, other_cause("stopped before it started"))
_TERMINATION_BYTES = 4096


def present_report(record: Record, state: State, folder: str) -> StepReport:
    phase = Phase.PENDING if state["phase"] == "Pending" else Phase.RUNNING
    return Verdict(phase, other_cause(state["message"])).report(
        record.node_id,
        ready=state["ready"],
        progress=state["progress"],
        pod_ip=STEP_IP,
        host_node_name=HOST_NAME,
        containers=_container_reports(record, state, folder),
    )


async def final_report(
    context: RunnerContext,
    workflow: ObjectMeta,
    record: Record,
    state: State,
    folder: str,
    log: str,
) -> StepReport:
    """Collects the outputs too. That can be done again after a crash, with the same result."""
    outputs, outcome, error, oversized, exits = None, None, "", 0, state["exits"]
    if record.is_task:
        if outcome := _task_outcome(state, folder):
            outputs, oversized = outcome.outputs, outcome.oversized_result
    elif not state["message"] and any(record.roles[name] == "main" for name in exits):
        outputs = Outputs()
        if record.template:
            sources = await context.read_sources(workflow, wanted_by_artifacts(record.template))
            async with context.collecting:
                outputs, error, oversized = await in_thread(
                    lambda: _collect(context, record, state, sources, folder, log)
                )
        if MAIN in exits:
            outputs = structs.replace(outputs, exit_code=str(exits[MAIN]["code"]))
    if outcome:
        ended = Verdict(outcome.phase, other_cause(outcome.message))
    else:
        ended = _verdict(record, state, folder, error)
    return ended.report(
        record.node_id,
        outputs=outputs,
        oversized_result=oversized,
        finished_at=to_timestamp(state["time"]),
        progress=outcome.progress if outcome else state["progress"],
        host_node_name=HOST_NAME,
        containers=_container_reports(record, state, folder),
        usage=_usage(state),
    )


def _usage(state: State) -> Usage | None:
    if not (used := state.get("used")):
        return None
    return Usage(
        cpu_seconds=used["cpu_seconds"],
        peak_memory_bytes=used["peak_bytes"],
        memory_below_bytes=used["below_bytes"],
        start_time=used["start"],
        run_seconds=used["seconds"],
    )


def success_without_run(step: Step, cause: Cause, outputs: Outputs) -> StepReport:
    ended = Verdict(Phase.SUCCEEDED, cause)
    members = main_names(step.template) if step.template.container_set else []
    return ended.report(
        step.node_id,
        outputs=outputs,
        finished_at=to_timestamp(time.time()),
        containers={name: ended.container_report("0") for name in members},
    )


def _verdict(record: Record, state: State, folder: str, outputs_error: str) -> Verdict:
    if state["message"]:
        return verdict.errored(state["message"])
    if state["timed_out"]:
        return verdict.PAST_DEADLINE
    exits = [_exit(name, record, state, folder) for name in state["exits"]]
    if outputs_error:
        exits.append(verdict.unsaved_outputs(outputs_error))
    mains = (name for name, role in record.roles.items() if role == "main")
    have_ended = all(name in state["exits"] for name in mains)
    return verdict.verdict_of(exits, None if have_ended else STOPPED_EARLY)


def _exit(name: str, record: Record, state: State, folder: str) -> Exit:
    ended, path = state["exits"][name], f"{folder}/{TERMINATION_FILE.format(name)}"
    message = ended["message"]
    if ended["code"] and not message and os.path.isfile(path):
        with open(path, "rb") as file:
            message = file.read(_TERMINATION_BYTES).decode(errors="replace")
    return Exit(name, record.roles[name], ended["code"], message, was_stopped=ended["signalled"])


def _container_reports(record: Record, state: State, folder: str) -> dict[str, ContainerReport]:
    if not record.is_set:
        return {}
    reports = {}
    for name in (name for name, role in record.roles.items() if role == "main"):
        if name in state["exits"]:
            reports[name] = verdict.container_report(_exit(name, record, state, folder))
        elif state["phase"] == "Ended":
            reports[name] = STOPPED_EARLY.container_report()
        else:
            phase = Phase.RUNNING if name in state["running"] else Phase.PENDING
            reports[name] = ContainerReport(phase=phase)
    return reports


def _task_outcome(state: State, folder: str) -> "Outcome | None":
    from tiphys.ports.task import Outcome

    if state["timed_out"] or not os.path.exists(path := f"{folder}/{OUTCOME_FILE}"):
        return None
    return msgspec.json.decode(Path(path).read_bytes(), type=Outcome)


def _collect(
    context: RunnerContext, record: Record, state: State, sources: Sources, folder: str, log: str
) -> tuple[Outputs, str, int]:
    from tiphys.executor.collecting import collect_outputs

    template, view = record.template, record.view
    assert template
    assert view
    isolation, paths, fault = context.isolation(record.runner), output_paths(template), ""
    try:
        isolation.fetch(record, paths)
    except PortError as error:  # The log and the other outputs are saved all the same.
        fault = str(error)
    scratch = Path(tempfile.mkdtemp(prefix="collect-", dir=folder))
    logs = {}
    if archives_logs(template):
        for name in (name for name in state["exits"] if record.roles[name] == "main"):
            logs[name] = scratch / f"{name}.log"
            write_plain_log(log, name, logs[name])
    collected = collect_outputs(
        template,
        open_storage(template, sources, context.home, record),
        lambda path: view.gather(path, scratch),
        stdout=Path(folder, STDOUT_FILE) if record.captures_result else None,
        logs=logs,
        scratch=scratch,
    )
    if collected.error and not fault:
        fault = collected.error + isolation.explain_absence(record, paths)
    return collected.outputs, fault, collected.oversized_result

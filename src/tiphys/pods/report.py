"""From a pod as Kubernetes shows it to a report on its step, in Argo's words."""

from msgspec import structs

from tiphys.pods import course
from tiphys.pods.build import ENDED_BY_SIGNAL, INIT, MAIN, WAIT
from tiphys.pods.envelope import looks_sealed, unseal
from tiphys.pods.missing_command import missing_command
from tiphys.pods.observed import Pod, State, Terminated
from tiphys.pods.outputs import Gathered, gather, reporter
from tiphys.pods.record import ENDED, ENDED_DEADLINE, ENDED_LEFTOVERS, ENDED_STOP, Record
from tiphys.pods.usage import resources_duration
from tiphys.ports.runner import STEP_GONE, ContainerReport, StepReport

STOPPED = "the step was stopped"
_PAST_DEADLINE = "Pod was active on the node longer than the specified deadline"
_OWN_FAILURE = 64  # The exit code of Argo's executor when the fault is not the command's.
_REJECTIONS = ("Evicted", "NodeShutdown", "NodeAffinity", "UnexpectedAdmissionError")


def ongoing_report(pod: Pod, record: Record, node_id: str, progress: str) -> StepReport:
    statuses = pod.status.container_statuses
    is_pending = pod.status.phase == "Pending"
    return StepReport(
        node_id=node_id,
        phase="Pending" if is_pending else "Running",
        message=pending_reason(pod) if is_pending else "",
        ready=not is_pending and bool(statuses) and all(status.ready for status in statuses),
        progress=progress,
        pod_ip=pod.status.pod_ip,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, ""),
    )


def pending_reason(pod: Pod) -> str:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    reasons = [status.state.waiting for status in statuses if status.state.waiting]
    # "PodInitializing" on one container would hide that another's image cannot be pulled.
    if telling := next((each for each in reasons if each.message), None):
        return f"{telling.reason}: {telling.message}"
    if reasons:
        return reasons[0].reason
    for condition in pod.status.conditions:
        if condition.reason in ("Unschedulable", "SchedulingGated"):
            return ": ".join(filter(None, (condition.reason, condition.message)))
    return ""


def final_report(pod: Pod, record: Record, node_id: str, stored: str = "") -> StepReport:
    """For a pod whose step is over. `stored` is as for `gather`."""
    gathered = gather(pod, record, stored)
    phase, message = _verdict(pod, record, gathered)
    main = _end_of(pod, MAIN)
    outputs = gathered.outputs
    if main is not None and not record.agent:
        outputs = structs.replace(outputs, exit_code=str(main.exit_code))
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    ends = [status.state.terminated for status in statuses]
    did_run = any(course.did_start(each) for each in statuses if each.name in record.mains)
    is_rejected = pod.status.reason in _REJECTIONS or pod.status.reason.startswith("OutOf")
    return StepReport(
        node_id=node_id,
        phase=phase,
        message=message,
        outputs=outputs if did_run or main else None,
        oversized_result=gathered.oversized_result,
        finished_at=max((end.finished_at for end in ends if end and end.finished_at), default=None),
        pod_ip=pod.status.pod_ip,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, "Failed"),
        resources_duration=resources_duration(pod),
        never_ran=phase != "Succeeded" and is_rejected and not did_run,
    )


def lost_report(pod: Pod, record: Record, node_id: str, why: str = "") -> StepReport:
    """For a pod that is gone, or whose host will never report on it."""
    if ours := _why_we_ended_it(pod):
        phase, message = "Failed", ours
    else:
        phase, message = "Error", STEP_GONE
    details = "; ".join(filter(None, (course.disruption(pod), why)))
    return StepReport(
        node_id=node_id,
        phase=phase,
        message=f"{message}: {details}" if details else message,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, phase),
    )


def _verdict(pod: Pod, record: Record, gathered: Gathered) -> tuple[str, str]:
    failure = _container_failure(pod, record, gathered)
    if pod.status.phase == "Failed" and not course.ended_by_itself(pod, record):
        if cause := _outside_cause(pod):
            return "Failed", cause
        if pod.is_deleting:
            return "Failed", f"{STEP_GONE}: {failure[1]}" if failure else STEP_GONE
    if failure is not None:
        return failure
    if gathered.error:
        return "Error", f"{WAIT}: Error (exit code {_OWN_FAILURE}): {gathered.error}"
    if gathered.why_no_result:  # It may be a missing right, which the size alone would not show.
        size = gathered.oversized_result
        return "Succeeded", f"its result of {size} bytes was not kept: {gathered.why_no_result}"
    return "Succeeded", ""


def _outside_cause(pod: Pod) -> str:
    if pod.metadata.annotations.get(ENDED) == ENDED_LEFTOVERS:
        return ""
    return _why_we_ended_it(pod) or pod.status.message or course.disruption(pod)


def _why_we_ended_it(pod: Pod) -> str:
    ended = pod.metadata.annotations.get(ENDED, "")
    return {ENDED_STOP: STOPPED, ENDED_DEADLINE: _PAST_DEADLINE}.get(ended, "")


def _container_failure(pod: Pod, record: Record, gathered: Gathered) -> tuple[str, str] | None:
    if not any(_end_of(pod, name) for name in record.mains):
        for status in pod.status.init_container_statuses:
            if (end := _as_under_argo(status.state)) and end.exit_code:
                phase = "Error" if status.name == INIT else "Failed"
                return phase, _describe(status.name, end)
    failed = [(name, end) for name in record.mains if (end := _end_of(pod, name)) and end.exit_code]
    if failed:
        # In a container set, those that only waited for the one at fault come last.
        name, end = min(failed, key=lambda each: each[1].exit_code in (_OWN_FAILURE, 143))
        if record.executor and (outcome := gathered.outcome):
            end = structs.replace(end, message=outcome.message)
            return outcome.phase, outcome.message if record.agent else _describe(name, end)
        return "Failed", _describe(name, end)
    for name in course.deciding_containers(record):
        if _end_of(pod, name) is None:
            waiting = pod.state_of(name).waiting
            cause = f" due to {waiting.reason}: {waiting.message}" if waiting else ""
            return "Error", f"Pod failed before {name} container starts{cause}"
    if record.helper and (end := _end_of(pod, reporter(record))) and end.exit_code:
        return "Error", _describe(WAIT, structs.replace(end, message=gathered.error or end.message))
    # The sidecars of a plugin step are all the plugins, most of which it does not use.
    return None if record.agent else _sidecar_failure(pod, record)


def _sidecar_failure(pod: Pod, record: Record) -> tuple[str, str] | None:
    """As in Argo, a sidecar that fails by itself fails the step. One that was stopped does not."""
    deciding = course.deciding_containers(record)
    may_be_stopped = course.is_being_killed(pod) or bool(pod.status.reason)
    over_at = max(
        (end.finished_at or "" for name in deciding if (end := _end_of(pod, name))), default=""
    )
    for status in pod.status.container_statuses:
        end = _as_under_argo(status.state)
        if status.name in deciding or end is None or end.exit_code in (0, *ENDED_BY_SIGNAL):
            continue
        if not may_be_stopped or (end.finished_at or "") < over_at:
            return "Failed", _describe(status.name, end)
    return None


def _end_of(pod: Pod, container: str) -> Terminated | None:
    return _as_under_argo(pod.state_of(container))


def _as_under_argo(state: State) -> Terminated | None:
    """With the command's own message, and Argo's exit code for a command that does not exist."""
    if words := missing_command(state):
        message = f"failed to find name in PATH: {words}"
        return Terminated(exit_code=_OWN_FAILURE, reason="Error", message=message)
    end = state.terminated
    if end is None or not end.exit_code:
        return end
    if not looks_sealed(end.message):
        return end
    envelope = unseal(end.message)
    if envelope is None:
        return structs.replace(end, message="")
    of_executor = envelope.outcome.message if envelope.outcome else ""
    return structs.replace(end, message=envelope.message or of_executor)


def _describe(container: str, end: Terminated) -> str:
    text = f"{container}: {end.reason} (exit code {end.exit_code})"
    return f"{text}: {end.message}" if end.message else text


def _containers(pod: Pod, record: Record, phase_of_unfinished: str) -> dict[str, ContainerReport]:
    if not record.is_set:
        return {}
    reports = {}
    for name in record.mains:
        if end := _end_of(pod, name):
            phase = {0: "Succeeded", _OWN_FAILURE: "Error"}.get(end.exit_code, "Failed")
            message = _describe(name, end) if end.exit_code else ""
            report = ContainerReport(phase=phase, message=message, exit_code=str(end.exit_code))
        elif phase_of_unfinished:
            message = "Pod Failed whilst container running"
            report = ContainerReport(phase=phase_of_unfinished, message=message)
        else:
            report = ContainerReport(phase="Running" if pod.state_of(name).running else "Pending")
        reports[name] = report
    return reports

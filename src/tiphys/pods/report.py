"""From a pod as Kubernetes shows it to a report on its step, in Argo's words."""

from collections.abc import Iterator

from msgspec import structs

from tiphys.pods import course, verdict
from tiphys.pods.build import INIT, MAIN, WAIT
from tiphys.pods.envelope import looks_sealed, unseal
from tiphys.pods.missing_command import missing_command
from tiphys.pods.observed import Pod, State, TaskResult, Terminated, Waiting
from tiphys.pods.outputs import Gathered, gather, reporter
from tiphys.pods.record import ENDED, ENDED_DEADLINE, ENDED_LEFTOVERS, ENDED_STOP, Record
from tiphys.pods.usage import measured_usage, resources_duration
from tiphys.pods.verdict import Exit, Role, Verdict
from tiphys.ports.runner import ContainerReport, StepReport
from tiphys.spec.causes import exited, other_cause, with_detail
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import Phase

STOPPED = Verdict(Phase.FAILED, other_cause("the step was stopped"))
_ENDED_BY_US = {ENDED_STOP: STOPPED, ENDED_DEADLINE: verdict.PAST_DEADLINE}
_CUT_SHORT = other_cause("Pod Failed whilst container running")

# Kubernetes' reasons: of a pod's status, of a container that waits, and of a Warning event.
_REJECTIONS = ("Evicted", "NodeShutdown", "NodeAffinity", "UnexpectedAdmissionError")
_EVICTIONS = ("Preempting", "Terminated")
_BEING_CREATED = ("ContainerCreating", "PodInitializing")
_WAITS = {
    "Unschedulable": Reason.SCHEDULER,
    "SchedulingGated": Reason.SCHEDULER,
    "ErrImagePull": Reason.IMAGE,
    "ErrImageNeverPull": Reason.IMAGE,
    "ImagePullBackOff": Reason.IMAGE,
    "InvalidImageName": Reason.IMAGE,
    "CreateContainerError": Reason.CONTAINER_CONFIG,
    "CreateContainerConfigError": Reason.CONTAINER_CONFIG,
    "FailedMount": Reason.VOLUME,
    "FailedAttachVolume": Reason.VOLUME,
}


def ongoing_report(
    pod: Pod, record: Record, node_id: str, progress: str, warning: Waiting | None = None
) -> StepReport:
    """`warning` is the kubelet's latest Warning event."""
    statuses = pod.status.container_statuses
    is_pending = pod.status.phase == Phase.PENDING
    state = (
        Verdict(Phase.PENDING, why_pending(pod, warning)) if is_pending else Verdict(Phase.RUNNING)
    )
    return state.report(
        node_id,
        ready=not is_pending and bool(statuses) and all(status.ready for status in statuses),
        progress=progress,
        pod_ip=pod.status.pod_ip,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, ""),
    )


def why_pending(pod: Pod, warning: Waiting | None = None) -> Cause:
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    waits = [status.state.waiting for status in statuses if status.state.waiting] or [
        Waiting(condition.reason, condition.message)
        for condition in pod.status.conditions
        if _WAITS.get(condition.reason) == Reason.SCHEDULER
    ]
    if not waits:
        return NO_CAUSE
    # "PodInitializing" on one container would hide that another's image cannot be pulled.
    wait = telling = next((each for each in waits if each.message), waits[0])
    if warning and wait.reason in _BEING_CREATED and not wait.message:
        telling = warning
    cause = Cause(_WAITS.get(telling.reason, Reason.STARTING), wait.reason, kube_reason=wait.reason)
    return with_detail(cause, telling.message)


def final_report(
    pod: Pod, record: Record, node_id: str, stored: TaskResult | None = None
) -> StepReport:
    """For a pod whose step is over. `stored` is as for `gather`."""
    gathered = gather(pod, record, stored)
    ended = _verdict(pod, record, gathered)
    main = _end_of(pod, MAIN)
    outputs = gathered.outputs
    if main is not None and not record.agent:
        outputs = structs.replace(outputs, exit_code=str(main.exit_code))
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    ends = [status.state.terminated for status in statuses]
    did_run = any(course.did_start(each) for each in statuses if each.name in record.mains)
    return ended.report(
        node_id,
        outputs=outputs if did_run or main else None,
        oversized_result=gathered.oversized_result,
        progress=gathered.outcome.progress if gathered.outcome else gathered.progress,
        finished_at=max((end.finished_at for end in ends if end and end.finished_at), default=None),
        pod_ip=pod.status.pod_ip,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, Phase.FAILED),
        resources_duration=resources_duration(pod),
        usage=measured_usage(pod, record),
        never_ran=ended.phase != Phase.SUCCEEDED and _is_rejected(pod) and not did_run,
    )


def lost_report(pod: Pod, record: Record, node_id: str, why: str = "") -> StepReport:
    """For a pod that is gone, or whose host will never report on it."""
    phase, cause = _ENDED_BY_US.get(pod.metadata.annotations.get(ENDED, ""), verdict.GONE)
    if cause.reason == Reason.POD_DELETED and _is_evicted(pod):
        cause = Cause(Reason.EVICTED, cause.message)
    cause = with_detail(cause, "; ".join(filter(None, (_disruption(pod), why))))
    return Verdict(phase, cause).report(
        node_id,
        host_node_name=pod.spec.node_name,
        containers=_containers(pod, record, phase),
        # A pod that is being deleted can no longer be given a node, so this is its last word.
        never_ran=pod.is_deleting and not pod.spec.node_name,
    )


def _verdict(pod: Pod, record: Record, gathered: Gathered) -> Verdict:
    ended = _verdict_of_containers(pod, record, gathered)
    if pod.status.phase == Phase.FAILED and not course.ended_by_itself(pod, record):
        if outside := _ended_from_outside(pod):
            return outside
        if pod.is_deleting:
            return Verdict(Phase.FAILED, with_detail(verdict.GONE.cause, ended.cause.message))
    if ended.phase == Phase.SUCCEEDED and gathered.why_no_result:
        # It may be a missing right, which the size alone would not show.
        note = f"its result of {gathered.oversized_result} bytes was not kept"
        return Verdict(Phase.SUCCEEDED, other_cause(f"{note}: {gathered.why_no_result}"))
    return ended


def _ended_from_outside(pod: Pod) -> Verdict | None:
    ours = pod.metadata.annotations.get(ENDED, "")
    if ours == ENDED_LEFTOVERS or ours in _ENDED_BY_US:
        return _ENDED_BY_US.get(ours)
    if pod.status.reason == "DeadlineExceeded":
        reason = Reason.DEADLINE
    else:
        reason = Reason.EVICTED if _is_evicted(pod) else Reason.OTHER
    message = pod.status.message or _disruption(pod)
    return Verdict(Phase.FAILED, Cause(reason, message)) if message else None


def _is_rejected(pod: Pod) -> bool:
    return pod.status.reason in _REJECTIONS or pod.status.reason.startswith("OutOf")


def _is_evicted(pod: Pod) -> bool:
    if condition := course.disruption(pod):
        return not condition.reason.startswith("DeletionBy")  # Its node is gone or unreachable.
    return _is_rejected(pod) or pod.status.reason in _EVICTIONS


def _disruption(pod: Pod) -> str:
    condition = course.disruption(pod)
    return ": ".join(filter(None, (condition.reason, condition.message))) if condition else ""


def _verdict_of_containers(pod: Pod, record: Record, gathered: Gathered) -> Verdict:
    exits = [_exit(name, "main", end) for name in record.mains if (end := _end_of(pod, name))]
    failed = next((each for each in exits if each.code), None)
    if failed and record.executor and (outcome := gathered.outcome):
        cause = failed._replace(message=outcome.message).cause
        return Verdict(outcome.phase, other_cause(outcome.message) if record.agent else cause)
    for plugin in course.failed_plugins(pod, record):
        if end := _as_under_argo(plugin.last_state):
            return Verdict(Phase.ERROR, exited(plugin.name, end.exit_code, end.message, end.reason))
    exits = exits or _init_exits(pod)
    if record.helper and (end := _end_of(pod, reporter(record))) and end.exit_code:
        exits.append(Exit(WAIT, "wait", end.exit_code, gathered.error or end.message, end.reason))
    elif gathered.error:
        exits.append(verdict.unsaved_outputs(gathered.error))
    if not record.agent:  # Its sidecars are all the plugins, most of which it does not use.
        exits += _sidecar_exits(pod, record)
    return verdict.verdict_of(exits, _unfinished(pod, record))


def _init_exits(pod: Pod) -> list[Exit]:
    roles: dict[str, Role] = {INIT: "staging"}
    for container in pod.spec.init_containers:
        if container.restart_policy == "Always":
            roles[container.name] = "restartable"
    return [
        _exit(status.name, roles.get(status.name, "init"), end)
        for status in pod.status.init_container_statuses
        if (end := _as_under_argo(status.state))
    ]


def _sidecar_exits(pod: Pod, record: Record) -> Iterator[Exit]:
    deciding = course.deciding_containers(record)
    for status in pod.status.container_statuses:
        if status.name not in deciding and (end := _as_under_argo(status.state)):
            # A pod does not say which containers were signalled, only that it is being killed.
            ends = (_end_of(pod, name) for name in deciding)
            over_at = max((each.finished_at or "" for each in ends if each), default="")
            is_killed = course.is_being_killed(pod) or bool(pod.status.reason)
            was_stopped = is_killed and (end.finished_at or "") >= over_at
            yield _exit(status.name, "sidecar", end)._replace(was_stopped=was_stopped)


def _unfinished(pod: Pod, record: Record) -> Verdict | None:
    for name in course.deciding_containers(record):
        if _end_of(pod, name) is None:
            waiting = pod.state_of(name).waiting
            why = f" due to {waiting.reason}: {waiting.message}" if waiting else ""
            return verdict.errored(f"Pod failed before {name} container starts{why}")
    return None


def _exit(container: str, role: Role, end: Terminated) -> Exit:
    return Exit(container, role, end.exit_code, end.message, end.reason)


def _end_of(pod: Pod, container: str) -> Terminated | None:
    return _as_under_argo(pod.state_of(container))


def _as_under_argo(state: State) -> Terminated | None:
    """With the command's own message, and Argo's exit code for a command that does not exist."""
    if words := missing_command(state):
        message = f"failed to find name in PATH: {words}"
        return Terminated(exit_code=verdict.OWN_FAILURE, reason="Error", message=message)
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


def _containers(pod: Pod, record: Record, phase_of_unfinished: str) -> dict[str, ContainerReport]:
    if not record.is_set:
        return {}
    reports = {}
    for name in record.mains:
        if end := _end_of(pod, name):
            report = verdict.container_report(_exit(name, "main", end))
        elif phase_of_unfinished:
            report = Verdict(phase_of_unfinished, _CUT_SHORT).container_report()
        else:
            report = ContainerReport(phase="Running" if pod.state_of(name).running else "Pending")
        reports[name] = report
    return reports

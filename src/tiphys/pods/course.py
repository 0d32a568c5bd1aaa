"""How far a pod's step has come: still going, over, or in need of being ended."""

from tiphys.pods.build import INIT, WAIT
from tiphys.pods.envelope import unseal
from tiphys.pods.missing_command import missing_command
from tiphys.pods.observed import Condition, ContainerStatus, Pod
from tiphys.pods.record import ENDED, ENDED_LEFTOVERS, Record
from tiphys.spec.locations import PLUGIN_CONTAINER


def deciding_containers(record: Record) -> tuple[str, ...]:
    return (*record.mains, record.helper_name) if record.helper else record.mains


def is_over(pod: Pod, record: Record) -> bool:
    """Whether the step's outcome is settled, which may be before the pod's is."""
    return pod.has_ended or ended_by_itself(pod, record)


def ended_by_itself(pod: Pod, record: Record) -> bool:
    """Its containers have ended, and not because the pod was being killed.

    A kubelet that kills a pod may show its containers as ended a moment before it says why, and a
    program may answer SIGTERM with exit code 0. So an exit alone settles nothing.
    """
    if can_never_begin(pod, record):
        return True
    ends = [pod.state_of(name).terminated for name in deciding_containers(record)]
    if not all(ends):
        return False
    if pod.metadata.annotations.get(ENDED) == ENDED_LEFTOVERS:
        return True
    if record.launched:
        envelopes = [unseal(end.message) for end in ends if end]
        if all(envelopes):
            # The helper goes on through a signal, so one that succeeded has lost nothing.
            if record.helper and ends[-1] and ends[-1].exit_code == 0:
                envelopes.pop()
            return not any(each and each.interrupted for each in envelopes)
    # A kubelet that kills a pod reports nothing until all of its containers have ended.
    return has_running_containers(pod) and not pod.has_ended and not is_being_killed(pod)


def can_never_begin(pod: Pod, record: Record) -> bool:
    """A main container, or one that must run before it, lacks its command or keeps ending."""
    if failed_plugins(pod, record):
        return True
    states = [status.state for status in pod.status.init_container_statuses]
    states += [pod.state_of(name) for name in record.mains]
    return any(state.waiting and missing_command(state) for state in states)


def failed_plugins(pod: Pod, record: Record) -> list[ContainerStatus]:
    """Artifact plugins that ended before the step began, which the kubelet restarts for ever."""
    ended = [
        status
        for status in pod.status.init_container_statuses
        if status.name.startswith(PLUGIN_CONTAINER) and status.last_state.terminated
    ]
    mains = (each for each in pod.status.container_statuses if each.name in record.mains)
    return ended if ended and not any(map(did_start, mains)) else []


def is_being_killed(pod: Pod) -> bool:
    return pod.is_deleting or ENDED in pod.metadata.annotations or bool(disruption(pod))


def has_running_containers(pod: Pod) -> bool:
    """Not counting Kubernetes' own sidecars, which the kubelet stops."""
    return any(status.state.terminated is None for status in pod.status.container_statuses)


def must_be_ended(pod: Pod, record: Record) -> bool:
    """A main container has failed, and some of what still runs of the step would not notice."""
    if not has_running_containers(pod) or is_being_killed(pod):
        return False
    ends = {name: pod.state_of(name).terminated for name in record.mains}
    failed = {name: end for name, end in ends.items() if end and end.exit_code}
    if not failed:
        return False
    if record.by_argo:  # Its executor may have died with the command.
        signs = (end.reason != "Error" or end.exit_code > 128 for end in failed.values())
        return record.is_set or any(signs)
    if not record.launched:
        return False
    # Those that wait for a failed container end by themselves, unless its launcher died too.
    gone, running = set(failed), {name for name, end in ends.items() if end is None}
    while told := {
        name for name in running if gone.intersection(record.dependencies.get(name, ()))
    }:
        gone |= told
        running -= told
    return bool(running) or not all(unseal(end.message) for end in failed.values())


def has_begun(pod: Pod) -> bool:
    """Some container of the user's has started, so the pod has logs worth keeping."""
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return any(status.name not in (INIT, WAIT) and did_start(status) for status in statuses)


def did_start(status: ContainerStatus) -> bool:
    return any(
        state.running is not None or (state.terminated is not None and state.terminated.did_start)
        for state in (status.state, status.last_state)
    )


def disruption(pod: Pod) -> Condition | None:
    """Why the pod is being evicted, preempted or deleted by the cluster, if it is."""
    for condition in pod.status.conditions:
        if condition.type == "DisruptionTarget" and condition.status == "True":
            return condition
    return None

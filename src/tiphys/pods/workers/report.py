"""The report on a step that ran in a worker. It is the one that a pod of its own would give."""

from msgspec import structs

from tiphys.pods import record, verdict
from tiphys.pods.build import INIT
from tiphys.pods.observed import ContainerStatus, Pod, State
from tiphys.pods.report import STOPPED, final_report
from tiphys.pods.workers import protocol
from tiphys.ports.runner import StepReport
from tiphys.spec.types.status import Phase

_ENDINGS = {record.ENDED_STOP: STOPPED, record.ENDED_DEADLINE: verdict.PAST_DEADLINE}


def ended_report(worker: Pod, state: protocol.State, node_id: str) -> StepReport:
    """Of the worker's pod, only the step that its end cut short takes more than its node."""
    if state.record is None or not state.ends or (INIT in state.ends and state.ended_by):
        ended = _ENDINGS.get(state.ended_by, verdict.GONE)
        return ended.report(node_id, host_node_name=worker.spec.node_name)
    statuses = [ContainerStatus(name, state=State(terminated=e)) for name, e in state.ends.items()]
    has_failed = state.ended_by or any(end.exit_code for end in state.ends.values())
    status = structs.replace(
        worker.status,
        phase=Phase.FAILED if has_failed else Phase.SUCCEEDED,
        init_container_statuses=[each for each in statuses if each.name == INIT],
        container_statuses=[each for each in statuses if each.name != INIT],
    )
    metadata = worker.metadata
    if state.ended_by != protocol.BY_SIGNAL:
        notes = {record.ENDED: state.ended_by} if state.ended_by else {}
        metadata = structs.replace(metadata, annotations=notes, deletion_timestamp=None)
        status = structs.replace(status, reason="", message="", conditions=[])
    report = final_report(Pod(metadata, worker.spec, status), state.record, node_id)
    return structs.replace(report, never_ran=False)


def lost_report(of_worker: StepReport, node_id: str) -> StepReport:
    """The worker's pod has ended, or is gone, with the step in it."""
    if of_worker.phase == Phase.SUCCEEDED:
        return verdict.GONE.report(node_id, host_node_name=of_worker.host_node_name)
    return structs.replace(
        of_worker, node_id=node_id, never_ran=False, resources_duration=None, usage=None
    )


def has_retired(worker: Pod, container: str) -> bool:
    """It ended with no step in it. A step may leave those words too, but not that exit code."""
    end = worker.state_of(container).terminated
    return end is not None and end.exit_code in (0, 1) and end.message == protocol.RETIRED

"""Taking over a workflow that Argo's controller was running."""

from tiphys.engine.state import run_number
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import NodeType, Phase


def is_left_by_argo(workflow: Workflow) -> bool:
    """Either Argo began it, or Argo has run pods of it since Tiphys last had it."""
    status, annotations = workflow.status, workflow.metadata.annotations
    is_new_to_us = keys.BEGUN_RUN not in annotations and keys.ARGO_RUN not in annotations
    return status.phase == Phase.RUNNING and (
        is_new_to_us or bool(status.task_results_completion_status)
    )


def take_over(workflow: Workflow) -> None:
    if not is_left_by_argo(workflow):
        return
    workflow.metadata.annotations[keys.ARGO_RUN] = str(run_number(workflow.metadata))
    workflow.metadata.annotations.pop(keys.WORKERS, None)  # Argo has placed steps since.
    # Argo and its CLI would take a step for unfinished as long as these said so.
    workflow.status.task_results_completion_status = {}
    for node in workflow.status.nodes.values():
        lacks_outputs = node.task_result_synced is False and node.type == NodeType.POD
        if lacks_outputs and node.phase == Phase.SUCCEEDED:  # Nothing has gone on from it yet.
            node.phase, node.finished_at = Phase.RUNNING, None
        node.task_result_synced = None

"""Whether the results of the tasks before it let a DAG's task start."""

from collections.abc import Mapping

from tiphys.engine.forgiveness import unforgiven_in
from tiphys.engine.task_graph import depends_of
from tiphys.engine.values.results import Result
from tiphys.spec.types.status import UNSUCCESSFUL, Phase
from tiphys.spec.types.template import DAGTask

_PHASES = {
    "Succeeded": Phase.SUCCEEDED,
    "Failed": Phase.FAILED,
    "Errored": Phase.ERROR,
    "Skipped": Phase.SKIPPED,
    "Omitted": Phase.OMITTED,
}


def may_start(task: DAGTask, results: Mapping[str, Result]) -> bool:
    """Raises one of AUTHOR_ERRORS if its `depends` cannot be evaluated."""
    if task.depends:
        return depends_of(task).evaluate(lambda name, wanted: _has_result(results[name], wanted))
    return all(_lets_go_on(results[name]) for name in task.dependencies)


def _lets_go_on(result: Result) -> bool:
    if result.node.phase in UNSUCCESSFUL:
        return unforgiven_in(result) is None
    return result.node.phase in (Phase.SUCCEEDED, Phase.SKIPPED) or bool(result.node.daemoned)


def _has_result(result: Result, wanted: str) -> bool:
    if not wanted:
        return _lets_go_on(result)
    if wanted == "Daemoned":
        return bool(result.node.daemoned)
    if wanted == "AnySucceeded":
        return any(item.phase == Phase.SUCCEEDED for item in result.items or ())
    if wanted == "AllFailed":
        return bool(result.items) and all(i.phase == Phase.FAILED for i in result.items or ())
    return result.node.phase == _PHASES[wanted]

"""Why a node did not run: its condition, with the values that it had."""

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.task_graph import depends_of
from tiphys.explain.answer import Finding, Kind
from tiphys.explain.failures import root_causes
from tiphys.explain.indexed_run import IndexedRun
from tiphys.explain.variables import values_in
from tiphys.operations.written import listed
from tiphys.spec.cause_reader import cause_of, condition_of
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.status import UNSUCCESSFUL, Node, Phase
from tiphys.spec.types.template import DAGTask


def describe_skip(run: IndexedRun, node: Node) -> Finding:
    step = run.written.step_of(node)
    boundary = run.nodes.get(node.boundary_id)
    cause = cause_of(node)
    if cause.reason == Reason.WHEN:
        summary = f"was skipped, since its condition is false: {condition_of(cause)}"
        field, written = "when", step.when if step else ""
    elif cause.reason == Reason.NO_ITEMS:
        summary = "was skipped, since its loop has no items"
        field, written = "withParam", step.with_param if step else ""
    elif cause.reason == Reason.REUSED:
        return run.finding(node, Kind.SKIPPED, "keeps an earlier run's result", [node.message])
    else:
        return run.finding(node, Kind.SKIPPED, "was skipped", [node.message])
    details = [f"{field}: {written}"] if "{{" in written else []
    values = values_in(run, boundary, written) if boundary else {}
    details.extend(f"{name} = {value}" for name, value in values.items())
    return run.finding(node, Kind.SKIPPED, summary, details)


def explain_omission(run: IndexedRun, omitted: list[Node]) -> list[Finding]:
    """Each node's own condition, then what began it, past the tasks that were omitted in turn."""
    findings = [_describe_omission(run, node) for node in omitted]
    failed, work, seen = [], list(omitted), {node.id for node in omitted}
    asked = set(seen)
    while work:
        node = work.pop()
        needs = _needs(run, node)
        # Unless one of them was omitted or failed, this is where a branch was not taken.
        if node.id not in asked and all(n.phase in (Phase.SUCCEEDED, Phase.SKIPPED) for n in needs):
            findings.append(_describe_omission(run, node))
        for need in needs:
            if need.id not in seen and need.phase == Phase.OMITTED:
                work.append(need)
            elif need.id not in seen and need.phase in UNSUCCESSFUL:
                failed.append(need)
            elif need.id not in seen and need.phase == Phase.SKIPPED and _has_depends(run, node):
                findings.append(describe_skip(run, need))
            else:
                continue
            seen.add(need.id)
    return findings + root_causes(run, failed)


def _describe_omission(run: IndexedRun, node: Node) -> Finding:
    task, needs = run.written.step_of(node), _needs(run, node)
    if not isinstance(task, DAGTask) or cause_of(node).reason != Reason.DEPENDS:
        return run.finding(node, Kind.OMITTED, "was omitted", [node.message])
    condition = task.depends or " && ".join(task.dependencies)
    phases = listed([f"{need.display_name} is {need.phase}" for need in needs])
    summary = f"was omitted, since what it depends on is false: {condition}"
    return run.finding(node, Kind.OMITTED, summary, [phases and f"{phases}."])


def _has_depends(run: IndexedRun, node: Node) -> bool:
    task = run.written.step_of(node)
    return isinstance(task, DAGTask) and "." in task.depends


def _needs(run: IndexedRun, node: Node) -> list[Node]:
    task, dag = run.written.step_of(node), run.nodes.get(node.boundary_id)
    if not isinstance(task, DAGTask) or dag is None:
        return []
    try:
        names = depends_of(task).tasks if task.depends else task.dependencies
    except AUTHOR_ERRORS:
        return []
    return [need for name in names if (need := run.named.get(f"{dag.name}.{name}"))]

"""From a finished run and the spec that goes on, to the status that the next run begins with."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import structs

from tiphys.engine.retry_record import RetryRecord, retry_record
from tiphys.engine.state import run_number
from tiphys.engine.values.exports import with_exports
from tiphys.operations import old_values
from tiphys.operations.kept import ChangedStep, Comparison, describe_changed
from tiphys.operations.lost import Losses, LostFiles
from tiphys.operations.reopen import Reopening
from tiphys.operations.requests import (
    KEEP,
    NOTICES,
    OLD_VALUES,
    REFUSE,
    REPEATED,
    RERUN,
    AffectedSteps,
    Refused,
)
from tiphys.operations.stored_run import has_steps
from tiphys.operations.written import Written, calls_of_workflow, listed, path_of
from tiphys.spec import keys
from tiphys.spec.cause_reader import restore_if_reused
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Condition, Node, NodeType
from tiphys.spec.types.template import WorkflowStep
from tiphys.spec.types.values import Outputs

_STEPS_NAMED = 50


class CarriedOn(NamedTuple):
    nodes: dict[str, Node]
    discarded: list[Node]  # As they were. Their results are no longer the workflow's.
    outputs: Outputs | None
    record: RetryRecord
    repeated: str  # Which steps run again because their files are gone.
    kept_artifacts: dict[str, tuple[Node, Artifact]]  # By key.
    needed_artifacts: set[str]  # The keys of those that the rest of the run may read.

    def write_to(self, workflow: Workflow) -> None:
        status = workflow.status
        status.nodes, status.outputs = self.nodes, self.outputs
        self.record.write_to(workflow.metadata)
        workflow.metadata.annotations[keys.REOPENED_RUN] = str(run_number(workflow.metadata))
        stale = "; ".join(
            f"{listed(paths, most=_STEPS_NAMED)} ran with {value}"
            for value, paths in old_values.steps_by_old_value(workflow)
        )
        notices = {OLD_VALUES: stale, REPEATED: self.repeated}
        status.conditions = [
            *(each for each in status.conditions if each.type not in (*NOTICES, "Completed")),
            *(Condition(kind, "True", text) for kind, text in notices.items() if text),
            Condition("Completed", "False"),
        ]


def carry_on(
    before: Workflow,
    after: Workflow,
    now: float,
    chosen: Iterable[Node],
    affected: str,
    losses: Losses,
) -> CarriedOn:
    """`affected` says what becomes of a kept step that `after` would have run differently."""
    if affected not in (KEEP, REFUSE, RERUN):
        raise Refused(f"affectedSteps is {affected!r}, and should be {KEEP}, {RERUN} or {REFUSE}")
    for node in before.status.nodes.values():
        restore_if_reused(node)
    plan = Reopening(before)
    for node in chosen:
        plan.run_again(node)
    for node in before.status.nodes.values() if affected == RERUN else ():
        if old_values.old_values(node):
            plan.run_again(node)
    lost = LostFiles(plan, Written(after), losses)
    plan.take_up_failures()
    while True:
        plan.restart_daemons()
        if lost.make_again():
            continue
        nodes = plan.nodes(now)
        comparison = Comparison(before, after, nodes)
        changed = list(comparison.changed_steps())
        if changed and (affected == REFUSE or (affected == KEEP and comparison.is_edit)):
            raise AffectedSteps(describe_changed(before, changed), comparison.is_edit)
        to_rerun = [each for each in changed if affected == RERUN or _is_open_loop(plan, each)]
        if not to_rerun:
            break
        for step in to_rerun:
            plan.run_again(before.status.nodes[step.node.id])
    _record_old_values(plan, comparison, nodes)
    discarded = [node for node in before.status.nodes.values() if not _is_kept(plan, node, nodes)]
    return CarriedOn(
        nodes,
        discarded,
        _global_outputs(before.status.outputs, discarded, nodes),
        _record(plan, comparison, nodes),
        _describe_repeats(before, lost.reasons),
        {key: made for key, made in lost.makers.items() if _is_kept(plan, made[0], nodes)},
        lost.needed_artifacts(),
    )


def complete_reopening(workflow: Workflow, now: float) -> bool:
    """Do what Argo's CLI or Kubeflow leaves out of its retry. Says whether there was any."""
    if workflow.metadata.annotations.get(keys.REOPENED_RUN) == str(run_number(workflow.metadata)):
        return False  # It would also remove the hooks that were kept on purpose.
    plan = Reopening(workflow)
    plan.take_as_reopened()
    plan.restart_daemons()
    if not (plan.removed or plan.restarted or plan.takes_a_slot_early()):
        return False
    workflow.status.nodes = plan.nodes(now)
    return True


def _is_kept(plan: Reopening, node: Node, nodes: dict[str, Node]) -> bool:
    return plan.keeps(node) and node.id in nodes


def _is_open_loop(plan: Reopening, step: ChangedStep) -> bool:
    """It is expanded again, and its old items would be taken for the new ones."""
    node = plan.run.nodes[step.node.id]
    group = node if node.type == NodeType.TASK_GROUP else plan.run.holder(node)
    is_item = node.type == NodeType.TASK_GROUP or node.name.endswith(")")
    return step.is_of_items and is_item and group is not None and not plan.keeps(group)


def _record_old_values(plan: Reopening, comparison: Comparison, nodes: dict[str, Node]) -> None:
    for name, (old, new) in comparison.parameters.items():
        users = {
            each.id
            for step in comparison.of_parameter(name).changed_steps()
            for each in plan.run.with_contents(step.node)
            if not has_steps(each) and each.type != NodeType.CONTAINER
        }
        for node in nodes.values():
            values = old_values.old_values(node)
            if name in values or (node.id in users and node.phase in FINISHED):
                if values.setdefault(name, old) == new:
                    del values[name]
                old_values.set_old_values(node, values)


def _global_outputs(
    outputs: Outputs | None, discarded: list[Node], nodes: dict[str, Node]
) -> Outputs | None:
    """What a discarded step exported goes, and what an earlier one had exported comes back."""
    gone = {name for node in discarded for name in _global_names(node)}
    if outputs is None or not gone:
        return outputs
    left = Outputs(
        [each for each in outputs.parameters if each.name not in gone],
        [each for each in outputs.artifacts if each.name not in gone],
    )
    for node in sorted(nodes.values(), key=lambda node: (node.finished_at or "", node.name)):
        if node.outputs and not gone.isdisjoint(_global_names(node)):
            own = Outputs(
                [each for each in node.outputs.parameters if each.global_name in gone],
                [each for each in node.outputs.artifacts if each.global_name in gone],
            )
            left = with_exports(left, own)
    return left if left.parameters or left.artifacts else None


def _global_names(node: Node) -> Iterator[str]:
    outputs = node.outputs or Outputs()
    yield from filter(None, (each.global_name for each in outputs.parameters))
    yield from filter(None, (each.global_name for each in outputs.artifacts))


def _record(plan: Reopening, comparison: Comparison, nodes: dict[str, Node]) -> RetryRecord:
    run = plan.run

    def memoized(keys: Iterable[str]) -> set[str]:
        found = (run.nodes[key] for key in keys if run.nodes[key].memoization_status)
        return {template.name for node in found if (template := run.written.template_of(node))}

    mixed = run.with_holders(key for key, node in nodes.items() if old_values.old_values(node))
    earlier = retry_record(run.workflow.metadata)
    uncached = memoized(mixed & plan.reopened) | _edited_caches(comparison) | earlier.uncached
    refreshed = memoized(plan.asked_for | plan.reopened)
    return structs.replace(earlier, refreshed=frozenset(refreshed), uncached=frozenset(uncached))


def _edited_caches(comparison: Comparison) -> set[str]:
    """The memoized templates whose call, text or inner templates the edit changes."""
    if not comparison.is_edit:
        return set()
    old, new = comparison.old, comparison.new

    def texts(written: Written, starts: Iterable[tuple[WorkflowStep, str]]) -> set[bytes]:
        reached = written.reached_from(starts)
        return {msgspec.json.encode((s.arguments, t), order="sorted") for s, t, _ in reached}

    known = texts(old, [(call, "") for call in calls_of_workflow(old.spec)])
    calls = new.reached_from([(call, "") for call in calls_of_workflow(new.spec)])
    return {t.name for s, t, scope in calls if t.memoize and not texts(new, [(s, scope)]) <= known}


def _describe_repeats(workflow: Workflow, reasons: dict[str, str]) -> str:
    steps: dict[str, list[str]] = {}
    for key, reason in reasons.items():
        steps.setdefault(reason, []).append(path_of(workflow, workflow.status.nodes[key]))
    causes = [f"{listed(paths)}, since {reason}" for reason, paths in steps.items()]
    more = [f"{len(causes) - 5:,} more"] if len(causes) > 5 else []
    return f"Run again with what follows: {'; '.join(causes[:5] + more)}" if causes else ""

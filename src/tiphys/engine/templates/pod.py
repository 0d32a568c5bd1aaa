"""Templates that a runner runs: container, script, containerSet, resource, data, http, plugin."""

from __future__ import annotations

from typing import Any

from tiphys.engine.calls import memo
from tiphys.engine.calls.call import Body, Call
from tiphys.engine.effects import AdoptStep, ReleaseStep, StartStep, StopStep
from tiphys.engine.outcome import Outcome
from tiphys.engine.state import DEADLINE_EXCEEDED, TIMEOUT
from tiphys.engine.tally import parse_progress
from tiphys.engine.templates.container_set import add_containers, update_containers
from tiphys.engine.templates.step_request import describe_step
from tiphys.engine.values.numbers import seconds
from tiphys.engine.values.results import with_oversized_result
from tiphys.ports.runner import StepKey, StepReport
from tiphys.spec import keys, names
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import other_cause
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import COMPLETED, Node, NodeType, Phase

# How long a stopped step has to report its end. Its host may be lost, and then it never will.
STOP_TIMEOUT = 90
# After a load, a Pending node may have been running for long. Its report gets this long to arrive.
_REPORT_TIMEOUT = 10


class Pod(Body):
    __slots__ = ("asked", "key", "opened", "report", "stop_cause", "stop_time")

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        self.key = StepKey(names.pod_name(self.context.workflow.metadata, node), node.id)
        self.opened = self.context.now
        self.asked = False
        self.report: StepReport | None = None
        self.stop_cause: Cause | None = None
        self.stop_time = 0.0
        self.context.steps.follow(node.id, call)
        if call.is_new:
            self._show_declared_progress()
        if call.template.container_set is not None:
            add_containers(self.context, node, call.template.container_set)

    def advance(self) -> Outcome | None:
        self.report = self.context.steps.take_report(self.node.id) or self.report
        if self.report is not None and self._is_worth_restarting(self.report):
            self._restart(self.report)
        if self.call.dismissed:
            is_stub = (cause := cause_of(self.node)).reason == Reason.STUBBED
            return Outcome(Phase.SUCCEEDED, cause) if is_stub else Outcome(Phase.SUCCEEDED)
        if self.report is not None:
            self._show(self.report)
        if self.stop_cause is None and (due := self._due_stop()):
            self.stop_cause, self.stop_time = due
            if self.call.is_new and not self.asked:
                return Outcome(Phase.FAILED, self.stop_cause)
            if not self._has_ended():
                self._stop(self.stop_cause)
        if self.report is not None and self._has_ended():
            return self._outcome(self.report)
        if self.stop_cause is not None:
            give_up = max(self.stop_time, self.opened) + STOP_TIMEOUT
            if self.context.now >= give_up:
                self.asked = False  # So that the workflow does not wait for it again.
                return Outcome(Phase.FAILED, self.stop_cause)
            self.call.wake_at(give_up)
        elif not self.asked:
            self._ask()
        return None

    def close(self) -> None:
        context = self.context
        context.steps.unfollow(self.node.id)
        update_containers(context, self.node, self.report)
        if self._has_ended():
            context.effects.append(ReleaseStep(self.key))
        elif self.asked or self.call.dismissed:
            context.steps.stop_and_await(self.key)

    def _has_ended(self) -> bool:
        return self.report is not None and self.report.phase in COMPLETED

    def _ask(self) -> None:
        if self.node.phase == Phase.PENDING:
            step = describe_step(self.call, self.key, self._deadline())
            self.context.effects.append(StartStep(step))
        else:
            self.context.effects.append(AdoptStep(self.key))
        self.asked = True

    def _stop(self, cause: Cause) -> None:
        if not self.asked and self.node.phase != Phase.PENDING:
            self.context.effects.append(AdoptStep(self.key))
        self.asked = True
        # Who terminates a workflow that is already stopping has waited long enough.
        force = cause_of(self.node).strategy == "Stop" and cause.strategy != "Stop"
        self.context.effects.append(StopStep(self.key, force))
        self.context.nodes.update(self.node, cause=cause)

    def _deadline(self) -> float | None:
        call = self.call
        limits = [call.site.deadline, None if call.site.in_exit_handler else self.context.deadline]
        if call.template.timeout:
            limits.append(call.started + seconds(call.template.timeout, "timeout"))
        return min((limit for limit in limits if limit is not None), default=None)

    def _due_stop(self) -> tuple[Cause, float] | None:
        """Why the step must stop, and since when. Otherwise it sets the alarm for when it must."""
        context, call = self.context, self.call
        if context.is_shutting_down(call.site.in_exit_handler):
            strategy = context.spec.shutdown
            message = f"workflow shutdown with strategy:  {strategy}"
            of_pod = Cause(Reason.SHUTDOWN, message, strategy=strategy)
            of_others = None if self.node.type == NodeType.POD else call.halt_reason()
            return of_others or of_pod, context.now
        limits = []
        is_pending = self.node.phase == Phase.PENDING and not self._has_ended()
        if (deadline := self._deadline()) is not None:
            is_own = deadline != context.deadline
            limits.append((deadline, TIMEOUT if is_pending and is_own else DEADLINE_EXCEEDED))
        if is_pending and call.template.pending_timeout:
            limit = call.started + seconds(call.template.pending_timeout, "pendingTimeout")
            if self.report is None and not call.is_new:
                limit = max(limit, self.opened + _REPORT_TIMEOUT)
            limits.append((limit, TIMEOUT))
        if not limits:
            return None
        time, cause = min(limits, key=lambda limit: limit[0])
        if context.now >= time:
            return cause, time
        if time != context.deadline:  # That one wakes every call by itself.
            call.wake_at(time)
        return None

    def _outcome(self, report: StepReport) -> Outcome:
        phase, cause = report.phase, cause_of(report)
        ended = to_seconds(report.finished_at) if report.finished_at else self.context.now
        if self.stop_cause is not None and ended >= int(self.stop_time):
            phase, cause = Phase.FAILED, self.stop_cause
        elif phase == Phase.SUCCEEDED and self.call.template.daemon:
            phase, cause = (
                Phase.FAILED,
                other_cause("the daemon ended before the steps that use it"),
            )
        outputs = report.outputs
        if report.oversized_result and self.call.captures_result():
            outputs = with_oversized_result(outputs, report.oversized_result)
        elif outputs and len(outputs.result or "") > memo.LONGEST_UNREAD_RESULT:
            outputs = memo.as_shown(self.call, outputs)
        return Outcome(phase, cause, outputs, report.finished_at)

    def _show(self, report: StepReport) -> None:
        node = self.node
        changes: dict[str, Any] = {"host_node_name": report.host_node_name or node.host_node_name}
        if report.worker or node.worker:
            changes["worker"] = report.worker
        if parse_progress(report.progress):
            changes["progress"] = report.progress
        if report.phase in COMPLETED:
            changes["resources_duration"] = report.resources_duration
            changes.update(usage=report.usage, cache_miss=report.cache_miss)
        elif self.stop_cause is None and cause_of(node).reason != Reason.SHUTDOWN:
            changes["cause"] = cause_of(report)
        if report.phase == Phase.RUNNING and not self.call.template.daemon:
            changes["phase"] = Phase.RUNNING
        elif report.phase == Phase.RUNNING and report.ready:
            changes.update(phase=Phase.RUNNING, daemoned=True, pod_ip=report.pod_ip)
        self.context.nodes.update(node, **changes)
        if report.containers:
            update_containers(self.context, node, report)

    def _show_declared_progress(self) -> None:
        settings, own = self.context.spec.pod_metadata, self.call.template.metadata
        given = (settings.annotations if settings else {}) | (own.annotations if own else {})
        if parse_progress(given.get(keys.PROGRESS, "")):
            self.context.nodes.update(self.node, progress=given[keys.PROGRESS])

    def _is_worth_restarting(self, report: StepReport) -> bool:
        policy = self.context.config.failed_pod_restart
        limit = policy.max_restarts if policy is not None and policy.enabled else 0
        return (
            report.never_ran
            # As in Argo, a pod that was deleted while it waited for a node is always made again.
            and (not report.host_node_name or self.node.failed_pod_restarts < limit)
            and self.stop_cause is None
            and self.call.halt_reason() is None
        )

    def _restart(self, report: StepReport) -> None:
        self.context.nodes.update(
            self.node,
            phase=Phase.PENDING,
            cause=other_cause(f"Pod auto-restarting due to {report.message}"),
            failed_pod_restarts=self.node.failed_pod_restarts + bool(report.host_node_name),
        )
        self.context.effects.append(ReleaseStep(self.key, discard=True))
        self.report = None
        self.asked = False

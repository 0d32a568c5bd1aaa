"""A Retry node, and its attempts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from tiphys.engine import metrics
from tiphys.engine.calls.call import Body, Call
from tiphys.engine.calls.template_call import TemplateCall
from tiphys.engine.catalog import Definition
from tiphys.engine.errors import SpecError
from tiphys.engine.outcome import Outcome
from tiphys.engine.values.numbers import integer, seconds
from tiphys.expressions.durations import in_words
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import is_true
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.causes import other_cause
from tiphys.spec.times import to_seconds
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.policy import Backoff, RetryStrategy
from tiphys.spec.types.status import FINISHED, UNSUCCESSFUL, Node, NodeFlag, Phase
from tiphys.spec.types.template import WorkflowStep
from tiphys.spec.types.values import Arguments, Inputs

_RETRIED_PHASES = {
    "Always": UNSUCCESSFUL,
    "OnFailure": {Phase.FAILED},
    "OnError": {Phase.ERROR},
    "OnTransientError": UNSUCCESSFUL,
}
_TRANSIENT = (
    "Connection closed by foreign host|TLS handshake timeout|i/o timeout|connection timed out"
    "|connection reset by peer|connection refused|client connection lost|when reading response body"
    "|etcdserver: (leader changed|request timed out|too many requests)"
)
_LONGEST_WAIT = 100 * 365 * 86400


class Attempt(TemplateCall):
    __slots__ = ("flag", "retry", "variables")
    is_attempt = True

    def __init__(self, retry: Retry, number: int, deadline: float | None) -> None:
        outer = retry.call
        site = outer.site._replace(deadline=deadline, avoid_hosts=retry.hosts_to_avoid())
        super().__init__(retry.context, (*outer.order, 0, number), f"{outer.name}({number})", site)
        self.retry = retry
        self.flag = NodeFlag(hooked=outer.flag is not None, retried=True)
        self.variables = {"retries": str(number), **_last_retry(retry.last, "0")}

    def target(self) -> WorkflowStep:
        node = self.retry.node
        return WorkflowStep(template=node.template_name, template_ref=node.template_ref)

    written = target

    def resolve(self, step: WorkflowStep) -> Definition:
        assert self.retry.call.binding is not None
        return self.retry.call.binding.definition

    def inputs(self, definition: Definition, step: WorkflowStep) -> Inputs:
        stored = self.node.inputs if self.node and self.has_begun else None
        return stored or self.retry.call.template.inputs

    def written_arguments(self) -> Arguments:
        return self.retry.call.written_arguments()

    def parents(self) -> Sequence[Node]:
        return (self.retry.node,)

    def own_variables(self) -> dict[str, Any]:
        return self.retry.call.own_variables() | self.variables

    def captures_result(self) -> bool:
        return self.retry.call.captures_result()

    def progressed(self) -> None:
        if self.node is not None and (self.node.phase in FINISHED or self.node.daemoned):
            self.retry.call.wake()


class Retry(Body):
    __slots__ = ("attempt", "count", "ended", "failed_hosts", "first_start", "last", "strategy")

    def __init__(self, call: Call, node: Node) -> None:
        super().__init__(call, node)
        strategy = call.retry_strategy(call.template)
        assert strategy is not None
        _policy_of(strategy)  # A misspelt one is refused before the first attempt, not after it.
        self.strategy: RetryStrategy = strategy
        self.count = 0  # Attempts that have ended.
        self.last: Node | None = None
        self.ended = self.first_start = 0.0
        self.failed_hosts: dict[str, None] = {}
        self.attempt: Attempt | None = None

    def advance(self) -> Outcome | None:
        if self.call.dismissed:
            return Outcome(Phase.SUCCEEDED)
        while True:
            attempt = self.attempt
            if attempt is not None and not attempt.is_finished:
                if attempt.node is not None and attempt.node.daemoned:
                    self.context.nodes.update(self.node, daemoned=True, pod_ip=attempt.node.pod_ip)
                return None
            if attempt is not None:
                self._note_end(attempt)
            # An attempt that exists was decided on earlier, whatever the clock says now.
            next_exists = self.context.nodes.named(f"{self.call.name}({self.count})") is not None
            if self.last is not None and not next_exists:
                if (outcome := self._outcome(self.last)) is not None:
                    return outcome
                if self._is_backing_off():
                    return None
                if self.call.template.metrics is not None:
                    metrics.emit_for_node(self.context, self.call.template.metrics, self.last, None)
            self.attempt = Attempt(self, self.count, self._last_chance() if self.count else None)
            if not self.attempt.is_finished:
                self.context.nodes.update(self.node, cause=NO_CAUSE)
                self.attempt.wake()

    def close(self) -> None:
        if self.attempt is not None and not self.attempt.is_finished:
            if self.attempt.node is None:
                self.attempt.end_unrun(Phase.SKIPPED, other_cause("the daemon is no longer needed"))
            else:
                self.attempt.dismiss()

    def hosts_to_avoid(self) -> tuple[str, ...]:
        affinity = self.strategy.affinity
        own = self.failed_hosts if affinity and affinity.node_anti_affinity is not None else ()
        return (*self.call.site.avoid_hosts, *own)

    def _note_end(self, attempt: Attempt) -> None:
        node = attempt.node
        assert node is not None
        if self.count == 0:
            self.first_start = attempt.started
        stored_end = to_seconds(node.finished_at) if node.finished_at else self.context.now
        # The stored time has lost its fraction. While it is fresh, the clock still has it.
        self.ended = self.context.now if self.context.now - stored_end < 1 else stored_end
        self.count += 1
        self.last = node
        self.attempt = None
        if self.strategy.affinity is not None:
            inner = [self.context.nodes.by_id[identity] for identity in node.outbound_nodes or ()]
            for failed in (node, *inner):
                if failed.phase in UNSUCCESSFUL and failed.host_node_name:
                    self.failed_hosts[failed.host_node_name] = None

    def _outcome(self, last: Node) -> Outcome | None:
        if last.phase not in UNSUCCESSFUL:
            return Outcome(Phase.SUCCEEDED, outputs=last.outputs)
        reason = self._reason_to_give_up(last)
        return None if reason is None else Outcome(last.phase, reason, last.outputs)

    def _reason_to_give_up(self, last: Node) -> Cause | None:
        strategy = self.strategy
        if reason := self.call.halt_reason():
            return reason
        last_chance = self._last_chance()
        if last_chance is not None and self.context.now > last_chance:
            return Cause(Reason.DEADLINE, "Max duration limit exceeded")
        policy = _policy_of(strategy)
        if last.phase not in _RETRIED_PHASES[policy]:
            note = f"not retried: retryPolicy {policy} does not cover the phase {last.phase}"
            return (
                other_cause(f"{last.message} ({note})") if strategy.retry_policy else cause_of(last)
            )
        if policy == "OnTransientError" and not self._is_transient(last.message):
            return cause_of(last)
        if strategy.limit is not None and self.count > integer(strategy.limit, "limit"):
            return other_cause("No more retries left")
        if strategy.expression:
            variables = {"retries": str(self.count - 1), **_last_retry(last, "-1")}
            if not is_true(strategy.expression, Scope(variables)):
                return other_cause("retryStrategy.expression evaluated to false")
        if last_chance is not None and self.ended + self._wait() > last_chance:
            return other_cause("Backoff would exceed max duration limit")
        return None

    def _is_transient(self, message: str) -> bool:
        import re2  # Only this policy needs it, and the pattern is the operator's.

        pattern = self.context.config.transient_error_pattern
        return bool(re.search(_TRANSIENT, message) or (pattern and re2.search(pattern, message)))

    def _is_backing_off(self) -> bool:
        wait = self._wait()
        if self.context.now >= self.ended + wait:
            return False
        cause = Cause(Reason.BACKOFF, f"Backoff for {in_words(wait)}", seconds=int(wait))
        self.context.nodes.update(self.node, cause=cause)
        self.call.wake_at(self.ended + wait)
        return True

    def _last_chance(self) -> float | None:
        backoff = self.strategy.backoff
        if backoff is None or not backoff.max_duration:
            return None
        return self.first_start + seconds(backoff.max_duration, "backoff.maxDuration")

    def _wait(self) -> float:
        backoff = self.strategy.backoff
        return 0 if backoff is None else _backoff_seconds(backoff, self.count)


def _policy_of(strategy: RetryStrategy) -> str:
    policy = strategy.retry_policy or ("Always" if strategy.expression else "OnFailure")
    if policy not in _RETRIED_PHASES:
        raise SpecError(f"{policy} is not a valid RetryPolicy: use {', '.join(_RETRIED_PHASES)}")
    return policy


def _backoff_seconds(backoff: Backoff, failures: int) -> float:
    if not backoff.duration:
        raise SpecError("no base duration specified for retryStrategy")
    wait = seconds(backoff.duration, "backoff.duration")
    factor = 0 if backoff.factor is None else integer(backoff.factor, "backoff.factor")
    if factor > 0:
        wait *= min(factor ** min(failures - 1, 64), 2**64)
    return min(wait, seconds(backoff.cap, "backoff.cap") if backoff.cap else _LONGEST_WAIT)


def _last_retry(last: Node | None, no_exit_code: str) -> dict[str, str]:
    last = last or Node()
    duration = 0.0
    if last.started_at and last.finished_at:
        duration = to_seconds(last.finished_at) - to_seconds(last.started_at)
    return {
        "lastRetry.exitCode": (last.outputs and last.outputs.exit_code) or no_exit_code,
        "lastRetry.status": last.phase,
        "lastRetry.duration": str(int(duration)),
        "lastRetry.message": last.message,
    }

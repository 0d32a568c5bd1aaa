"""Whether a call may begin under `parallelism`, and how long it may wait for a lock."""

from __future__ import annotations

from tiphys.engine.calls.call import Call
from tiphys.engine.nodes import Load
from tiphys.engine.state import TIMEOUT
from tiphys.engine.values.numbers import seconds
from tiphys.spec.types.cause import Cause


def is_admitted(call: Call) -> bool:
    if call.halt_reason() is not None:
        return True  # It will only fail.
    boundary = None if call.is_attempt else call.site.boundary
    if boundary is not None and boundary.gate is not None and not boundary.gate.admits(call):
        return False
    return call.context.gate.admits(call)


def reserve_slot(call: Call) -> tuple[Load, ...]:
    """A call that waits for an answer keeps its turn, so that no later one overtakes it."""
    if call.has_begun and call.node is not None and call.node.synchronization_status is None:
        return ()
    boundary = None if call.is_attempt or call.has_begun else call.site.boundary
    nodes = call.context.nodes
    reserved = (nodes.pods, nodes.load_in(boundary.node.id)) if boundary else (nodes.pods,)
    for load in reserved:
        load.active += 1
    return reserved


def give_up(reserved: tuple[Load, ...]) -> None:
    for load in reserved:
        load.active -= 1


def reason_to_stop_waiting(call: Call) -> Cause | None:
    """If there is none yet, the call is woken when there will be."""
    if reason := call.halt_reason():
        return reason
    limits = [
        call.started + seconds(limit, "timeout")
        for limit in (call.template.timeout, call.template.pending_timeout)
        if limit
    ]
    if limits and call.context.now >= min(limits):
        return TIMEOUT
    if limits:
        call.wake_at(min(limits))
    return None
